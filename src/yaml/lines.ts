import { EVENT_ID, getScalarValue, parseEvents } from 'js-yaml';

/** Where a value, or its key, stands. An offset is negative for an empty value. */
interface Place {
  offset: number;
  readonly text?: string;
  readonly inner: Map<string, Place>;
}

/**
 * Returns what finds the line of a path, whose first part counts the documents that are not empty. For a path that is not
 * written out, that is the line of the nearest part that is. The text must be valid YAML.
 */
export function lineFinder(text: string): (path: readonly PropertyKey[]) => number {
  const events = parseEvents(text, {}).values();
  const read = (): Place | undefined => {
    const { value: event } = events.next();
    const inner = new Map<string, Place>();
    if (!event || event.type === EVENT_ID.POP) return undefined;
    if (event.type === EVENT_ID.SCALAR) return { offset: event.valueStart, text: getScalarValue(text, event), inner };
    if (event.type === EVENT_ID.ALIAS) return { offset: event.anchorStart, inner };
    for (let child = read(); child; child = read()) {
      if (event.type !== EVENT_ID.MAPPING) inner.set(String(inner.size), child);
      else inner.set(child.text ?? '', { offset: child.offset, inner: read()?.inner ?? child.inner });
    }
    return event.type === EVENT_ID.DOCUMENT
      ? (inner.get('0') ?? { offset: -1, text: '', inner })
      : { offset: event.start, inner };
  };
  const documents = new Map<string, Place>();
  for (let root = read(); root; root = read())
    if (!/^(|~|null)$/i.test(root.text ?? 'a collection')) documents.set(String(documents.size), root);

  return (path) => {
    let place: Place = { offset: 0, inner: documents };
    for (const part of path) {
      const next = place.inner.get(String(part));
      if (!next || next.offset < 0) break;
      place = next;
    }
    return text.slice(0, place.offset).split(/\r\n?|\n/).length;
  };
}
