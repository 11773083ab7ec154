/** The data of a signal by which a person steers an operation. */
export interface Steering {
  readonly reason?: string;
  /** With a cancel: do not wait for a deleted pod to come back. */
  readonly abandon?: boolean;
  /** With a cancel by the leader: the id of the operation that takes this one's place. */
  readonly supersededBy?: string;
  readonly by?: string;
  /** With an approval: the digest of the plan that was seen. */
  readonly plan?: string;
  /** `time` is when the API took it, which may be long before a worker reads it. */
  readonly signed?: { readonly verb: string; readonly time: string; readonly nonce: string };
}
