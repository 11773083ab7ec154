// What a user's Secret should hold, given what it holds now. Its keys are Strimzi's.
import { randomBytes } from 'node:crypto';
import type { Secret } from '../../clients/kube/apis/core-v1.ts';
import { type Content } from '../declared/secrets.ts';
import { DAY_MS, expiryOf, isSignedBy, issueUser, type Pair, pairOf } from '../declared/x509.ts';
import { keystoreOf } from './keystore.ts';
import type { UserDocument } from './schema.ts';

/** The label of a user's Secret, whose value says of which cluster. The annotations below are stored formats too. */
export const USERS_OF = 'pawl.dev/users-of';
/** The keys of the labels and annotations that came from the template, so that they can go with it. */
const TEMPLATE = 'pawl.dev/template';
/** As "VALIDITY RENEWAL", if the user has days of its own. */
const DAYS = 'pawl.dev/days';
const FORCE_RENEW = 'strimzi.io/force-renew';

export interface ClientsCa {
  readonly signer: Pair;
  /** What a Secret has as `ca.crt`. */
  readonly trusted: string;
  /** The nodes are about to trust no other CA. */
  readonly replacesOthers: boolean;
  readonly validityDays: number;
  readonly renewalDays: number;
}

type Marks = Record<string, string>;

/** Values are in base64. Keys are made only when they are about to be written. */
export interface SecretPlan {
  readonly change?: string;
  readonly metadata: { readonly labels: Marks; readonly annotations: Marks };
  data(): Promise<Marks>;
  readonly warning?: string;
}

const encode = (content: Content): Marks =>
  Object.fromEntries(Object.entries(content).map(([key, text]) => [key, Buffer.from(text).toString('base64')]));

export function textIn(secret: Secret | undefined, key: string): string {
  return Buffer.from(secret?.data[key] ?? '', 'base64').toString();
}

/** The password is `given`, or the one that the Secret has, or else a new one. */
export function planPassword(
  user: UserDocument,
  cluster: string,
  present: Secret | undefined,
  given?: string,
): SecretPlan {
  const stored = textIn(present, 'password');
  // Whoever edits a Secret with echo leaves a line break that is no part of the password.
  const password = given ?? (stored.replace(/[\r\n]+$/, '') || newPassword());
  const quoted = password.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n').replaceAll('\r', '\\r');
  const login = `username="${user.metadata.name}" password="${quoted}"`;
  const data = encode({
    password,
    'sasl.jaas.config': `org.apache.kafka.common.security.scram.ScramLoginModule required ${login};`,
  });
  const metadata = metadataOf(user, cluster, present);
  const change =
    password !== stored
      ? 'a new password'
      : isSame(data, present?.data) && hasMarks(present, metadata)
        ? undefined
        : 'update its Secret';
  return { change, metadata, data: async () => data };
}

/** Without `user`, for a renewal, the Secret keeps its labels and annotations. */
export function planCertificate(
  { name, cluster, user }: { name: string; cluster: string; user?: UserDocument },
  present: Secret | undefined,
  ca: ClientsCa,
  nowMs: number,
): SecretPlan {
  const { labels = {}, annotations: all = {} } = user ? metadataOf(user, cluster, present) : (present?.metadata ?? {});
  const { [FORCE_RENEW]: forced, ...annotations } = all;
  const metadata = { labels, annotations };
  const [validityDays = ca.validityDays, renewalDays = ca.renewalDays] =
    annotations[DAYS]?.split(' ').map(Number) ?? [];
  const found = pairIn(present);
  const endMs = found ? expiryOf(found.certificate) : 0;
  const isOfOtherCa = found !== undefined && !isSignedBy(found.certificate, ca.signer.certificate);
  const isDue = endMs - nowMs < renewalDays * DAY_MS;
  const canLastLonger = endMs < expiryOf(ca.signer.certificate);
  // The nodes may not trust another CA yet, so only a replacement says that the user must move to it.
  const isIssued = !found || forced === 'true' || (isDue && canLastLonger) || (isOfOtherCa && ca.replacesOthers);
  const trusted = encode({ 'ca.crt': ca.trusted });
  const hasKeystore = Boolean(present?.data['user.p12'] && present.data['user.password']);
  const isWhole = hasKeystore && present?.data['ca.crt'] === trusted['ca.crt'] && hasMarks(present, metadata);
  const day = new Date(endMs).toISOString().slice(0, 10);
  return {
    change: isIssued ? 'a new certificate' : isWhole ? undefined : 'update its Secret',
    metadata,
    warning: isIssued
      ? undefined
      : isOfOtherCa
        ? `another CA has signed the certificate of the user ${name}. Once the nodes trust the present one, annotate its Secret with ${FORCE_RENEW}=true`
        : isDue
          ? `the certificate of the user ${name} ends with the clients CA, on ${day}`
          : undefined,
    async data() {
      if (!isIssued && hasKeystore) return { ...present?.data, ...trusted };
      const pair = found && !isIssued ? found : await issueUser(ca.signer, name, validityDays, nowMs);
      // An application may have this in its own configuration, so it outlasts a renewal.
      const password = textIn(present, 'user.password') || newPassword();
      return {
        ...trusted,
        ...encode({ 'user.crt': pair.certificate, 'user.key': pair.key, 'user.password': password }),
        'user.p12': (await keystoreOf(name, pair, password)).toString('base64'),
      };
    },
  };
}

export function pairIn(secret: Secret | undefined): Pair | undefined {
  try {
    return pairOf(textIn(secret, 'user.crt'), textIn(secret, 'user.key'));
  } catch {
    return undefined;
  }
}

/** Other tools' marks stay, such as those that copy a Secret to another namespace. */
function metadataOf({ spec }: UserDocument, cluster: string, present: Secret | undefined): SecretPlan['metadata'] {
  const { labels = {}, annotations = {} } = spec.template?.secret?.metadata ?? {};
  const former = [TEMPLATE, DAYS, ...(present?.metadata.annotations[TEMPLATE]?.split(',') ?? [])];
  const others = (marks: Marks = {}) =>
    Object.fromEntries(Object.entries(marks).filter(([key]) => !former.includes(key)));
  const declared = Object.keys({ ...labels, ...annotations })
    .sort()
    .join();
  const days = spec.authentication?.type === 'tls' ? spec.authentication : undefined;
  return {
    labels: {
      ...others(present?.metadata.labels),
      ...labels,
      'app.kubernetes.io/managed-by': 'pawl',
      [USERS_OF]: cluster,
    },
    annotations: {
      ...others(present?.metadata.annotations),
      ...annotations,
      ...(declared && { [TEMPLATE]: declared }),
      ...(days?.validityDays && { [DAYS]: `${days.validityDays} ${days.renewalDays}` }),
    },
  };
}

function hasMarks(secret: Secret | undefined, { labels, annotations }: SecretPlan['metadata']): boolean {
  return isSame(labels, secret?.metadata.labels) && isSame(annotations, secret?.metadata.annotations);
}

function isSame(wanted: Marks, found: Marks = {}): boolean {
  return Object.keys({ ...wanted, ...found }).every((key) => wanted[key] === found[key]);
}

/** Letters and digits, which need no quoting anywhere. */
function newPassword(): string {
  return randomBytes(48).toString('base64').replace(/[+/]/g, '').slice(0, 32);
}
