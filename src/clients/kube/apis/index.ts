import { Scheme } from '../scheme.ts';
import * as apiextensionsV1 from './apiextensions-v1.ts';
import * as appsV1 from './apps-v1.ts';
import * as coordinationV1 from './coordination-v1.ts';
import * as coreV1 from './core-v1.ts';
import * as discoveryV1 from './discovery-v1.ts';
import * as eventsV1 from './events-v1.ts';
import * as networkingV1 from './networking-v1.ts';
import * as operatorsV1 from './operators-v1.ts';
import * as operatorsV1alpha1 from './operators-v1alpha1.ts';
import * as operatorsV1alpha2 from './operators-v1alpha2.ts';
import * as operatorsV2 from './operators-v2.ts';
import * as pawlV1alpha1 from './pawl-v1alpha1.ts';
import * as policyV1 from './policy-v1.ts';
import * as rbacV1 from './rbac-v1.ts';
import * as strimzi from './strimzi.ts';

/** Every kind that pawl uses, with the preferred version of each first. */
export function createScheme(): Scheme {
  const scheme = new Scheme();
  for (const api of [
    coreV1,
    appsV1,
    coordinationV1,
    policyV1,
    networkingV1,
    discoveryV1,
    eventsV1,
    rbacV1,
    apiextensionsV1,
    operatorsV1,
    operatorsV1alpha2,
    operatorsV1alpha1,
    operatorsV2,
    strimzi,
    pawlV1alpha1,
  ]) {
    api.addToScheme(scheme);
  }
  return scheme;
}
