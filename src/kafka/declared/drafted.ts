// The forms of objects that pawl is about to write.

export type Marks = Record<string, string>;

export interface Drafted<Kind extends string> {
  readonly kind: Kind;
  readonly metadata: { readonly name: string; readonly labels: Marks; readonly annotations: Marks };
}

export type ServiceDraft = Drafted<'Service'> & {
  readonly spec: Record<string, unknown> & { readonly ports: readonly ServicePort[]; readonly loadBalancerIP?: string };
};
export type ServicePort = {
  readonly name: string;
  readonly port: number;
  readonly targetPort?: string;
  readonly nodePort?: number;
};
export type PolicyDraft = Drafted<'NetworkPolicy'> & {
  readonly spec: Record<string, unknown> & {
    readonly ingress: readonly { ports: readonly { port: number }[]; from?: readonly object[] }[];
  };
};
export type IngressDraft = Drafted<'Ingress'> & { readonly spec: object };
