export interface Reference {
  /** As written, or "docker.io". */
  readonly registry: string;
  readonly repository: string;
  /** A digest if the reference has one, else its tag. */
  readonly version: string;
}

const HOST = /^(?:[a-zA-Z0-9]+(?:[.-]+[a-zA-Z0-9]+)*|\[[0-9a-fA-F:]+\])(?::\d{1,5})?$/;
const REST =
  /^([a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}))?$/;

/** Reads an image reference as Docker does. */
export function parseReference(text: string): Reference | undefined {
  if (text.length > 512) return undefined;
  const [first = '', ...others] = text.split('/');
  const hasHost = others.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  const [, path, tag = 'latest', digest] = REST.exec(hasHost ? others.join('/') : text) ?? [];
  if (path === undefined || (hasHost && !(HOST.test(first) && URL.canParse(`https://${first}`)))) return undefined;
  const registry = hasHost && first !== 'index.docker.io' ? first : 'docker.io';
  const repository = registry === 'docker.io' && !path.includes('/') ? `library/${path}` : path;
  return { registry, repository, version: digest ?? tag };
}
