import { install } from './olm/install.ts';
import { installDefinition } from './olm/plan.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';

export const RunBundle = defineWorkflow(installDefinition({ isUpgrade: false }), install);
