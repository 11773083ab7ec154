/** An API group, with resources and verbs separated by spaces. */
type Rule = readonly [group: string, resources: string, verbs: string];

/** What each use needs within its namespace. The optional rights are in docs/running.md. */
export const PERMISSIONS: Readonly<Record<string, readonly Rule[]>> = {
  'every operation': [['coordination.k8s.io', 'leases', 'get create update patch delete']],
  OLM: [
    ['', 'configmaps services', 'get list create patch delete'],
    ['', 'pods', 'list'],
    ['apps', 'deployments', 'get list create patch delete'],
    ['apps', 'replicasets', 'list'],
    ['operators.coreos.com', 'catalogsources subscriptions', 'get list create patch delete'],
    ['operators.coreos.com', 'operatorgroups', 'list create delete'],
    ['operators.coreos.com', 'installplans', 'get list patch delete'],
    ['operators.coreos.com', 'clusterserviceversions', 'get list patch delete'],
    ['operators.coreos.com', 'operatorconditions', 'get delete'],
  ],
  'kafka roll': [
    ['', 'pods', 'get list patch delete'],
    ['', 'configmaps secrets', 'get'],
    ['', 'persistentvolumeclaims', 'list'],
    ['apps', 'statefulsets', 'get list'],
    ['policy', 'poddisruptionbudgets', 'list'],
    ['events.k8s.io', 'events', 'create'],
  ],
  'kafka apply': [
    ['', 'services configmaps secrets persistentvolumeclaims', 'get list create update patch delete'],
    ['', 'pods', 'watch create'],
    ['policy', 'poddisruptionbudgets', 'get create patch delete'],
    ['pawl.dev', 'podsets', 'get list watch create patch delete'],
    ['pawl.dev', 'podsets/status', 'update'],
  ],
};
