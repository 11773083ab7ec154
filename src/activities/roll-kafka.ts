// The steps of a roll. An apply uses them too.
import { defineStep } from './define-step.ts';
import * as choice from './kafka/choose.ts';
import * as operator from './kafka/operator.ts';
import * as planning from './kafka/plan.ts';
import * as restart from './kafka/restart.ts';
import { CLUSTER, PAUSE } from './kafka/rights.ts';
import { core, rightsIn } from './rights.ts';

export const planRoll = defineStep(
  { disruptive: false, rights: [CLUSTER, PAUSE, core('list', 'persistentvolumeclaims')] },
  planning.planRoll,
);
export const reviewRoll = defineStep({ disruptive: false, rights: [CLUSTER] }, planning.reviewRoll);
export const pauseOperator = defineStep({ disruptive: true, rights: [PAUSE] }, operator.pauseOperator);
export const resumeOperator = defineStep(
  { disruptive: false, ignoresHolds: true, rights: [PAUSE] },
  operator.resumeOperator,
);
export const endLeftoverPause = defineStep({ disruptive: false, rights: [PAUSE] }, operator.endLeftoverPause);
export const chooseBroker = defineStep({ disruptive: false, rights: [CLUSTER] }, choice.chooseBroker);
export const restartBroker = defineStep(
  {
    disruptive: true,
    rights: [CLUSTER, PAUSE, core('patch delete', 'pods'), rightsIn('events.k8s.io')('create', 'events')],
  },
  restart.restartBroker,
);
