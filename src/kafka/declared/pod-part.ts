/** What an optional feature adds to a pod. One that is not declared must add nothing, or the pod's revision changes. */
export interface PodPart {
  readonly annotations?: Readonly<Record<string, string>>;
  /** The pod's Node must have it. */
  readonly requiredLabel?: string;
  readonly initContainers?: readonly object[];
  readonly ports?: readonly object[];
  readonly volumes?: readonly object[];
  readonly mounts?: readonly object[];
  /** What Kafka reads in place of the ConfigMap's file. */
  readonly propertiesFile?: string;
  /** Lines of the start script. */
  readonly beforeFormat?: string;
  readonly beforeStart?: string;
}
