// A ledger of format 1 lacks what pawl has declared and set. Its pods and PodSets still tell, until they are replaced.
import type { KubeObject } from '../../clients/kube/meta.ts';
import { durabilityOf } from './durability.ts';
import type { Ledger, Upkeep } from './ledger.ts';
import { ofKind } from './of-kind.ts';
import { optionsOf } from './options.ts';
import { type Content, leafIn } from './secrets.ts';
import { primaryName, valueOf } from './synonyms.ts';
import { DAY_MS, validityOf } from './x509.ts';

/** Any declared value may have been set as an override. The next change of options drops those that were not. */
export function migrated(ledger: Ledger, present: readonly KubeObject[]): Ledger {
  const manifests = ofKind('PodSet', present).flatMap(({ spec }) => spec.pods);
  const pods = ofKind('Pod', present);
  const declared = [...pods, ...manifests].map(optionsOf);
  const overrides = declared.flatMap((options) =>
    Object.keys(options).map((name) => ({ name: primaryName(name), value: valueOf(options, name) ?? '' })),
  );
  return {
    ...ledger,
    durability: ledger.durability ?? durabilityOf(Object.fromEntries(declared.flatMap((each) => Object.entries(each)))),
    overrides: ledger.overrides ?? [...new Map(overrides.map((each) => [JSON.stringify(each), each])).values()],
  };
}

/** `admin` is pawl's own Secret, whose certificate was issued for as long as the documents say. */
export function presumedUpkeep(admin: Content | undefined): Upkeep {
  const leaf = leafIn(admin);
  const { startMs, endMs } = leaf ? validityOf(leaf.certificate) : { startMs: 0, endMs: 365 * DAY_MS };
  const validityDays = Math.max(Math.round((endMs - startMs) / DAY_MS), 2);
  const renewalDays = Math.min(30, Math.ceil(validityDays / 3));
  return { generateCertificateAuthority: true, validityDays, renewalDays, maintenanceTimeWindows: [] };
}
