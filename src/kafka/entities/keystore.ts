import { createHash, createPrivateKey, X509Certificate } from 'node:crypto';
import type { Pair } from '../declared/x509.ts';

const OID = {
  keyBag: '1.2.840.113549.1.12.10.1.2',
  certificateBag: '1.2.840.113549.1.12.10.1.3',
  friendlyName: '1.2.840.113549.1.9.20',
  localKeyId: '1.2.840.113549.1.9.21',
};
/** The password is random and lies beside the file, so more iterations would protect nothing. */
const ITERATIONS = 16;
const BY_PASSWORD = 0;

/** A PKCS #12 file, as Java reads it. The libraries are loaded late, as most applies need none. */
export async function keystoreOf(alias: string, { certificate, key }: Pair, passphrase: string): Promise<Buffer> {
  const [asn1, pki] = await Promise.all([import('asn1js'), import('pkijs')]);
  const password = new TextEncoder().encode(passphrase).buffer;
  const chain = certificate.split(/(?=-----BEGIN)/).map((pem) => new Uint8Array(new X509Certificate(pem).raw));
  const keyId = new Uint8Array(createHash('sha1').update(certificate).digest());
  const bagAttributes = [
    new pki.Attribute({ type: OID.friendlyName, values: [new asn1.BmpString({ value: alias })] }),
    new pki.Attribute({ type: OID.localKeyId, values: [new asn1.OctetString({ valueHex: keyId })] }),
  ];
  const der = new Uint8Array(createPrivateKey(key).export({ type: 'pkcs8', format: 'der' }));
  const shrouded = new pki.PKCS8ShroudedKeyBag({ parsedValue: pki.PrivateKeyInfo.fromBER(der) });
  await shrouded.makeInternalValues({
    password,
    contentEncryptionAlgorithm: { name: 'AES-CBC', length: 256 } as never,
    hmacHashAlgorithm: 'SHA-256',
    iterationCount: ITERATIONS,
  });
  const safeBags = [
    new pki.SafeBag({ bagId: OID.keyBag, bagValue: shrouded, bagAttributes }),
    ...chain.map(
      (each, index) =>
        new pki.SafeBag({
          bagId: OID.certificateBag,
          bagValue: new pki.CertBag({ parsedValue: pki.Certificate.fromBER(each) }),
          ...(index === 0 && { bagAttributes }),
        }),
    ),
  ];
  const safeContents = [{ privacyMode: 0, value: new pki.SafeContents({ safeBags }) }];
  const authenticatedSafe = new pki.AuthenticatedSafe({ parsedValue: { safeContents } });
  await authenticatedSafe.makeInternalValues({ safeContents: [{}] });
  const pfx = new pki.PFX({ parsedValue: { integrityMode: BY_PASSWORD, authenticatedSafe } });
  await pfx.makeInternalValues({
    password,
    iterations: ITERATIONS,
    pbkdf2HashAlgorithm: { name: 'SHA-256' },
    hmacHashAlgorithm: 'SHA-256',
  });
  return Buffer.from(pfx.toSchema().toBER());
}
