// The templates of a listener, which give each broker a value of its own.

export function rendered(template: string, { id, name }: { id: number; name: string }): string {
  return template.replaceAll('{nodeId}', String(id)).replaceAll('{nodePodName}', name);
}

/** The value of whole numbers and `{nodeId}` with +, -, * and parentheses. NaN for anything else. */
export function portFrom(template: string, nodeId: number): number {
  const tokens: string[] = template.match(/\{nodeId\}|\d+|\S/g) ?? [];
  const take = (token: string) => tokens[0] === token && tokens.shift() !== undefined;
  const factor = (): number => {
    if (take('{nodeId}')) return nodeId;
    if (!take('(')) return Number(tokens.shift());
    const inner = sum();
    return take(')') ? inner : Number.NaN;
  };
  const product = () => {
    let value = factor();
    while (take('*')) value *= factor();
    return value;
  };
  const sum = () => {
    for (let value = product(); ; ) {
      if (take('+')) value += product();
      else if (take('-')) value -= product();
      else return value;
    }
  };
  const value = sum();
  return tokens.length === 0 ? value : Number.NaN;
}
