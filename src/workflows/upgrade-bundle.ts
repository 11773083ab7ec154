import { install } from './olm/install.ts';
import { installDefinition } from './olm/plan.ts';
import { defineWorkflow } from './runtime/define-workflow.ts';

export const UpgradeBundle = defineWorkflow(installDefinition({ isUpgrade: true }), install);
