// Asking the server.

async function request(path, query = {}, signal = undefined) {
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { signal });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const requestJson = async (path, query, signal) => (await request(path, query, signal)).json();

// A fetch that gets no answer at all fails with a TypeError.
const reasonFor = (error) => (error instanceof TypeError ? "statecheck view is not answering. Is it still running?" : error.message);

const addressOf = (wanted) => `#${new URLSearchParams(Object.keys(wanted).length ? wanted : { trials: "all" })}`;
const trialAddress = (model, task, repeat) => addressOf({ model, task, repeat });
