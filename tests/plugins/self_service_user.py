"""A user who chooses the opening words, and has a tool that the agent lacks."""

from engine import Call, Task, Update
from engine.suites.folder import load_backend
from engine.suites.protocol import Case, Suite
from engine.suites.users import User, UserMessage

CLOSE = Call("update_ticket", {"ticket_id": "T-1", "status": "solved"})


class SelfService(User):
    async def speak(self, transcript, call_tool):
        if not transcript:
            return UserMessage("My parcel came after all.")
        if "close" not in transcript[-1].text:
            return UserMessage("")
        result = await call_tool(CLOSE.as_written())
        return UserMessage("That failed." if result.error else "I have closed it.", last=True)


class SelfServiceSuite(Suite):
    def user(self, case, *_):
        return SelfService()


def load(settings, folder, where):
    suite = SelfServiceSuite(user_tools=frozenset({"update_ticket"}))
    solved = Update("tickets", {"id": "T-1"}, {"status": "solved"})
    task = Task(name="came", request="The user opens.", reference=[CLOSE], expect=[solved])
    suite.cases.append(Case("self/came", "self", task, load_backend(folder / "backends/shop"), suite))
    return suite
