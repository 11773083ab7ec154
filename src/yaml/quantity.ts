const FORM = /^(\d+(?:\.\d+)?)(?:([KMGTPE]i)|([kMGTPE])|e(\d+)|(m))?$/;

/** The value of a Kubernetes quantity such as 100Gi, or NaN. */
export function quantity(text: string): number {
  const [, number, binary, decimal, exponent, milli] = FORM.exec(text) ?? [];
  const power = (suffix = '') => (suffix ? 'KMGTPE'.indexOf(suffix.charAt(0).toUpperCase()) + 1 : 0);
  return Number(number) * 1024 ** power(binary) * 1000 ** (milli ? -1 : power(decimal)) * 10 ** Number(exponent ?? 0);
}
