import { existsSync, writeFileSync } from 'node:fs';
import { Client, Connection } from '@temporalio/client';
import { run } from './process.ts';
import { later } from './wait.ts';

/** Runs the Temporal CLI against a server's Temporal, as on-call would. */
export function temporal(server, ...args) {
  return run('temporal', [...args, '--address', server.temporal]);
}

/** A client of a server's Temporal that has no key, as anyone who reaches it could make. */
export async function clientOf(server) {
  const connection = await Connection.connect({ address: server.temporal });
  later(() => connection.close());
  return new Client({ connection });
}

export async function historyOf(server, id) {
  return JSON.parse(await temporal(server, 'workflow', 'show', '--workflow-id', id, '--output', 'json'));
}

export function activitiesIn({ events }) {
  return events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
}

/** With PAWL_SAVE_HISTORIES set, adds the history to those that are replayed. A saved one is never replaced. */
export async function offerHistory(server, id, name) {
  const file = new URL(`../histories/${name}.json`, import.meta.url);
  if (!process.env.PAWL_SAVE_HISTORIES || existsSync(file)) return;
  const { events } = await historyOf(server, id);
  writeFileSync(file, `{"events":[\n${events.map((event) => JSON.stringify(event)).join(',\n')}\n]}\n`);
}
