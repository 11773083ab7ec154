import { PawlError } from './failure.ts';

/** How Node, SQLite and Go say it. */
const FULL_DISK = /no space left on device|database or disk is full|EDQUOT|disk quota exceeded/i;

export function tellsOfFullDisk(message: string): boolean {
  return FULL_DISK.test(message);
}

export function fullDisk(stateDir: string): PawlError {
  return new PawlError('UNREACHABLE', `the disk that holds the state directory ${stateDir} is full`, {
    nextStep: 'Free some space there',
  });
}
