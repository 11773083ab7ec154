// Kafka's metadata versions, and the feature level by which its protocol knows each.

export const DEFAULT_VERSION = '4.3.1';

const FIRST_LEVEL = 15;
const COUNT_BY_RELEASE = { '3.7': 5, '3.8': 1, '3.9': 1, '4.0': 4, '4.1': 2, '4.2': 2, '4.3': 1 };
const NAMES = Object.entries(COUNT_BY_RELEASE).flatMap(([release, count]) =>
  Array.from({ length: count }, (_, index) => `${release}-IV${index}`),
);

export const NEWEST_METADATA_VERSION = NAMES.at(-1) ?? '';

/** Of "4.1-IV0", or the highest of "4.1" or "4.1.2". Undefined if it is not known. */
export function levelOf(version: string): number | undefined {
  const stem = version.includes('-') ? version : `${version.split('.').slice(0, 2).join('.')}-IV`;
  const index = NAMES.findLastIndex((name) => (version.includes('-') ? name === stem : name.startsWith(stem)));
  return index < 0 ? undefined : FIRST_LEVEL + index;
}

export function metadataVersionAt(level: number): string {
  return NAMES[level - FIRST_LEVEL] ?? `level ${level}`;
}

/** The highest level that a Kafka release can run. A release that is newer than this table can run any. */
export function highestLevel(version: string): number {
  const isNewer = version.localeCompare(NEWEST_METADATA_VERSION, 'en', { numeric: true }) > 0;
  return levelOf(version) ?? (isNewer ? Infinity : -Infinity);
}
