import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** Returns the first truthy value of `look`. An error counts as "not yet", and is shown if time runs out. */
export async function until(what, look, { timeoutMs = 240_000, intervalMs = 100 } = {}) {
  let lastError;
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(intervalMs)) {
    try {
      const value = await look();
      if (value) return value;
    } catch (error) {
      lastError = error;
    }
  }
  throw new Error(`gave up waiting for ${typeof what === 'function' ? what() : what}`, { cause: lastError });
}

const undo = [];

/** Registers work for `cleanUp`, which runs after every test. */
export function later(work) {
  undo.push(work);
}

export async function cleanUp() {
  const errors = [];
  // One failure must not leave the rest, such as a process, behind.
  while (undo.length > 0) await Promise.try(undo.pop()).catch((error) => errors.push(error));
  if (errors.length > 0) throw errors[0];
}
