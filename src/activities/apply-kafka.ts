// The steps of an apply.
import * as canary from './declared/canary.ts';
import * as exemption from './declared/exemption.ts';
import * as finish from './declared/finish.ts';
import * as listeners from './declared/listeners.ts';
import * as nodes from './declared/nodes.ts';
import * as planning from './declared/manifest.ts';
import * as precedence from './declared/precedence.ts';
import * as quorum from './declared/quorum.ts';
import * as options from './declared/reconfigure.ts';
import * as reload from './declared/reload.ts';
import * as resizing from './declared/resizing.ts';
import { DECLARED, LEDGER, objects, VOLUMES } from './declared/rights.ts';
import * as verify from './declared/verify.ts';
import * as volumes from './declared/volumes.ts';
import * as write from './declared/write.ts';
import { defineStep } from './define-step.ts';
import * as entities from './entities/apply.ts';
import { ENTITIES, TOPICS, USERS } from './entities/rights.ts';
import { core, leases } from './rights.ts';

export * from './moves/steps.ts';
export * from './roll-kafka.ts';

export const planApply = defineStep({ disruptive: false, rights: [ENTITIES, objects('patch')] }, planning.planApply);
export const checkPrecedence = defineStep(
  { disruptive: false, rights: [leases('get create update')] },
  precedence.checkPrecedence,
);
/** No role lets pawl create a CRD, and without that right it says who can. */
export const ensurePodSetCrd = defineStep({ disruptive: false, rights: [] }, write.ensurePodSetCrd);
export const exposeListeners = defineStep(
  { disruptive: true, rights: [DECLARED, objects('create patch')] },
  listeners.exposeListeners,
);
export const issueCertificates = defineStep(
  { disruptive: false, rights: [DECLARED, LEDGER, core('create update', 'secrets')] },
  write.issueCertificates,
);
export const writeObjects = defineStep(
  { disruptive: true, rights: [DECLARED, LEDGER, objects('create patch delete')] },
  write.writeObjects,
);
/** It replaces the pods that cannot rejoin one at a time. */
export const awaitNodes = defineStep({ disruptive: true, rights: [DECLARED] }, nodes.awaitNodes);
export const convertQuorum = defineStep(
  { disruptive: true, rights: [DECLARED, LEDGER, leases('get create update')] },
  quorum.convertQuorum,
);
export const endFounding = defineStep(
  { disruptive: false, rights: [DECLARED, LEDGER, objects('patch')] },
  quorum.endFounding,
);
export const changeVoter = defineStep({ disruptive: true, rights: [DECLARED] }, quorum.changeVoter);
export const noteUneven = defineStep({ disruptive: false, rights: [LEDGER] }, resizing.noteUneven);
export const tryOptions = defineStep({ disruptive: true, rights: [DECLARED, LEDGER] }, canary.tryOptions);
export const reconfigure = defineStep(
  { disruptive: true, rights: [DECLARED, LEDGER, core('patch', 'pods')] },
  options.reconfigure,
);
export const reloadCertificates = defineStep(
  { disruptive: false, rights: [DECLARED, core('patch', 'pods')] },
  reload.reloadCertificates,
);
export const retainVolumes = defineStep({ disruptive: false, rights: [DECLARED, VOLUMES] }, volumes.retainVolumes);
export const awaitVolumes = defineStep(
  { disruptive: false, rights: [core('list', 'persistentvolumeclaims')] },
  nodes.awaitVolumes,
);
export const applyUsers = defineStep({ disruptive: true, rights: [USERS] }, entities.applyUsers);
export const endExemption = defineStep({ disruptive: true, rights: [ENTITIES, LEDGER] }, exemption.endExemption);
export const applyTopics = defineStep({ disruptive: true, rights: [TOPICS] }, entities.applyTopics);
export const verifyNodes = defineStep({ disruptive: false, rights: [DECLARED] }, verify.verifyNodes);
export const retireNodes = defineStep(
  { disruptive: false, rights: [DECLARED, LEDGER, objects('delete')] },
  finish.retireNodes,
);
export const retirePorts = defineStep(
  { disruptive: false, rights: [DECLARED, objects('patch delete')] },
  listeners.retirePorts,
);
export const raiseMetadataVersion = defineStep(
  { disruptive: true, rights: [DECLARED, LEDGER, VOLUMES, leases('get create update')] },
  finish.raiseMetadataVersion,
);
