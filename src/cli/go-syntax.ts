// operator-sdk's commands take what Go's flag parser does.

const SWITCHES = [
  'use-http',
  'skip-tls',
  'skip-tls-verify',
  'delete-all',
  'delete-crds',
  'delete-operator-groups',
  'verbose',
];

/** Rewrites what Go's flag parser allows and commander does not: `--switch=false`, `-n=name`, flags before the command. */
export function fromGoSyntax(argv: readonly string[], commands: readonly (readonly string[])[]): string[] {
  const end = argv.includes('--') ? argv.indexOf('--') : argv.length;
  let words: string[] = [];
  for (const word of argv.slice(0, end)) {
    const [, name = '', value = 'true'] = /^--([a-z-]+)(?:=(.*))?$/.exec(word) ?? [];
    const isOn = /^(1|t|true)$/i.test(value);
    if (SWITCHES.includes(name) && (isOn || /^(0|f|false)$/i.test(value))) {
      // The last mention counts.
      words = words.filter((earlier) => earlier !== `--${name}`);
      if (isOn) words.push(`--${name}`);
      else if (name === 'delete-all' || name === 'delete-crds') words.push(`--no-${name}`);
    } else words.push(...(/^-[no]=/.test(word) ? [word.slice(0, 2), word.slice(3)] : [word]));
  }
  return [...commandFirst(words, commands), ...argv.slice(end)];
}

/** As in cobra, a flag before the command takes the next word unless it is `--verbose` or has its value. */
function commandFirst(words: readonly string[], commands: readonly (readonly string[])[]): readonly string[] {
  const places: number[] = [];
  for (let at = 0; at < words.length; at++) {
    const word = words[at] ?? '';
    if (!word.startsWith('-')) places.push(at);
    else if (/^(-[no]|--[a-z-]+)$/.test(word) && !['--verbose', '--help'].includes(word)) at++;
  }
  const command = commands.find((names) => names.every((name, index) => words[places[index] ?? -1] === name));
  if (!command) return words;
  return [...command, ...words.filter((_, at) => !places.slice(0, command.length).includes(at))];
}
