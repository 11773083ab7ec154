import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { matches, parseQuartz, utcTime } from '../../src/windows/quartz.ts';

test('the matcher agrees with Java Quartz', () => {
  const lines = readFileSync(new URL('../vectors/quartz.tsv', import.meta.url), 'utf8')
    .trim()
    .split('\n');
  const disagreements = lines.flatMap((line) => {
    const [expression, ...instants] = line.split('\t');
    const quartz = parseQuartz(expression);
    return instants
      .filter((instant) => matches(quartz, utcTime(Math.abs(instant) * 1000)) !== instant.startsWith('+'))
      .map((instant) => `${expression} ${instant[0]} ${new Date(Math.abs(instant) * 1000).toISOString()}`);
  });
  expect(lines).toHaveLength(400);
  expect(disagreements).toEqual([]);
});

test.each([
  ['0 2 * * *', 'six or seven fields'],
  ['* * * * * *', 'exactly one of its two day fields'],
  ['* * 24 ? * *', '"24" is no hour (0 to 23)'],
  ['* * * ? * 0', '"0" is no day of the week'],
  ['* * * ? * MON#6', 'from 1 to 5'],
  ['* * * ? * MON/2', 'Quartz ignores the step'],
  ['*/0 * * ? * *', 'the step'],
  ['* 1,,2 * ? * *', '"" is no minute'],
])('%s is refused', (expression, message) => {
  expect(() => parseQuartz(expression)).toThrow(message);
});
