// Looks after Temporal's SQLite file while no server has it open.
import { existsSync, renameSync, rmSync } from 'node:fs';
import { DatabaseSync } from 'node:sqlite';
import { messageOf, PawlError } from '../../operations/failure.ts';

const [SQLITE_CORRUPT, SQLITE_NOTADB] = [11, 26];
/** A server takes its shard before it runs any workflow, and never gives up the row. */
const SIGNS_OF_USE = ['shards', 'executions', 'history_node', 'executions_visibility'];

/**
 * Throws if the database is corrupt. Temporal creates its tables one by one and only in a file that is missing, so what
 * an interrupted first start left is removed. `hasStarted` says that a start is known to have finished.
 */
export function checkDatabase(path: string, hasStarted: boolean): void {
  if (!existsSync(path)) return removeDatabase(path);
  let isUnfinished: boolean;
  try {
    isUnfinished = withDatabase(path, (database) => {
      const [verdict = ''] = column(database, 'PRAGMA quick_check(1)');
      if (verdict !== 'ok') throw corrupt(path, verdict.split('\n').at(-1) ?? '');
      const tables = tablesOf(database, 'main');
      if (hasStarted && tables.length === 0) throw corrupt(path, 'it is empty');
      return !hasStarted && !SIGNS_OF_USE.some((table) => tables.includes(table) && hasRows(database, 'main', table));
    });
  } catch (error) {
    const code = error instanceof Error && 'errcode' in error ? Number(error.errcode) & 0xff : 0;
    throw code === SQLITE_CORRUPT || code === SQLITE_NOTADB ? corrupt(path, messageOf(error)) : error;
  }
  if (isUnfinished) removeDatabase(path);
}

export function removeDatabase(path: string): void {
  for (const suffix of ['', '-journal', '-wal', '-shm']) rmSync(path + suffix, { force: true });
}

/** The Temporal CLI never migrates. If the database at `scratch`, which it has just made, has more in its schema, that one gets the rows and takes the place. */
export function migrate(path: string, scratch: string): void {
  const isNewer = withDatabase(scratch, (database) => {
    database.prepare('ATTACH ? AS previous').run(path);
    if (schemaOf(database, 'main').isSubsetOf(schemaOf(database, 'previous'))) return false;
    database.exec('BEGIN');
    for (const table of tablesOf(database, 'previous')) copyTable(database, table);
    database.exec('COMMIT');
    return true;
  });
  if (isNewer) renameSync(scratch, path);
}

/** Triggers fill the full-text indexes, and SQLite computes the generated columns. */
function copyTable(database: DatabaseSync, table: string): void {
  const columnsIn = (schema: string) => column(database, 'SELECT name FROM pragma_table_info(?, ?)', table, schema);
  const [previous, present] = [columnsIn('previous'), columnsIn('main')];
  if (present.length > 0) database.exec(`DELETE FROM main.${quote(table)}`);
  if (!hasRows(database, 'previous', table)) return;
  const lost = previous.find((name) => !present.includes(name));
  if (lost) throw new Error(`its schema has no place for ${table}.${lost}`);
  const names = previous.map(quote).join(', ');
  database.exec(`INSERT INTO main.${quote(table)} (${names}) SELECT ${names} FROM previous.${quote(table)}`);
}

function schemaOf(database: DatabaseSync, schema: string): Set<string> {
  const columns = tablesOf(database, schema).flatMap((table) =>
    column(database, 'SELECT name FROM pragma_table_xinfo(?, ?)', table, schema).map((name) => `${table}.${name}`),
  );
  return new Set([...column(database, `SELECT name FROM ${schema}.sqlite_schema`), ...columns]);
}

/** Without SQLite's own tables, virtual tables and their shadow tables. */
function tablesOf(database: DatabaseSync, schema: string): string[] {
  const query = "SELECT name FROM pragma_table_list WHERE schema = ? AND type = 'table' AND name NOT GLOB 'sqlite_*'";
  return column(database, query, schema);
}

function hasRows(database: DatabaseSync, schema: string, table: string): boolean {
  return column(database, `SELECT 1 FROM ${schema}.${quote(table)} LIMIT 1`).length > 0;
}

function column(database: DatabaseSync, query: string, ...parameters: string[]): string[] {
  return database
    .prepare(query)
    .all(...parameters)
    .map((row) => String(Object.values(row)[0]));
}

function quote(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

function withDatabase<T>(path: string, work: (database: DatabaseSync) => T): T {
  // Temporal's schema has strings in double quotes. A server that was just killed may hold its lock a moment longer.
  const options = { enableDoubleQuotedStringLiterals: true, enableForeignKeyConstraints: false, timeout: 5000 };
  const database = new DatabaseSync(path, options);
  try {
    return work(database);
  } finally {
    database.close();
  }
}

function corrupt(path: string, reason: string): PawlError {
  return new PawlError('UNREACHABLE', `the database ${path} is corrupt: ${reason}`, {
    nextStep:
      'Restore it from a backup, or move it away to begin with no operations or schedules; "pawl release" frees what an unfinished operation held',
  });
}
