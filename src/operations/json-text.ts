import { escapeOf } from './text.ts';

/** JSON escapes only the control characters below the space. These others can steer a terminal, or break or reorder a line. */
export function escapeControls(json: string): string {
  return json.replace(/[\u007f-\u009f\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, escapeOf);
}
