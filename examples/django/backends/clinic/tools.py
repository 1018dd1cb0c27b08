import os

import django

from engine import tool

os.environ["DJANGO_SETTINGS_MODULE"] = "clinic.settings"
django.setup()
from clinic.booking import actions  # noqa: E402

free_slots = tool(actions.free_slots)
book = tool(actions.book, writes=True)
