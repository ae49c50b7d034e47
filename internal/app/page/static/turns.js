// Which tabs may be connected. A browser opens only six connections to one server, so
// of the hidden tabs only one has a turn. When it is shown or closed, the next takes over.

// takeTurns calls tell each time that this tab gains or loses its turn.
export function takeTurns(tell) {
  let hiding;
  function follow() {
    hiding?.abort();
    tell(!document.hidden);
    if (!document.hidden) return;
    hiding = new AbortController();
    const { signal } = hiding;
    const holdUntilShown = () => {
      if (signal.aborted) return undefined;
      tell(true);
      return new Promise((release) => signal.addEventListener('abort', release));
    };
    // The request fails only if the tab is shown before its turn has come.
    navigator.locks.request(location.pathname, { signal }, holdUntilShown).catch(() => {});
  }
  document.addEventListener('visibilitychange', follow);
  follow();
}
