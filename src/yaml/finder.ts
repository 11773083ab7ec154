interface State {
  readonly next: Map<number, State>;
  fallback?: State;
  /** The length of the longest pattern that ends here. */
  longest: number;
}

/** Finds many patterns in one pass over a text, by Aho and Corasick's method. A match is a start and an end. */
export function finderOf(patterns: Iterable<string>): (text: string) => [number, number][] {
  const root: State = { next: new Map(), longest: 0 };
  for (const pattern of patterns) {
    let state = root;
    for (let at = 0; at < pattern.length; at++) {
      const child = state.next.get(pattern.charCodeAt(at)) ?? { next: new Map(), longest: 0 };
      state.next.set(pattern.charCodeAt(at), child);
      state = child;
    }
    state.longest = pattern.length;
  }
  const advance = (from: State | undefined, code: number) => {
    let state = from;
    while (state && !state.next.has(code)) state = state.fallback;
    return state?.next.get(code) ?? root;
  };
  const queue = [root];
  for (const state of queue) {
    for (const [code, child] of state.next) {
      child.fallback = advance(state.fallback, code);
      child.longest ||= child.fallback.longest;
      queue.push(child);
    }
  }
  return (text) => {
    const matches: [number, number][] = [];
    for (let [at, state] = [0, root]; at < text.length; at++) {
      state = advance(state, text.charCodeAt(at));
      if (state.longest > 0) matches.push([at + 1 - state.longest, at + 1]);
    }
    return matches;
  };
}
