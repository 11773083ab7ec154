// What is read from an image or a directory, and what is refused.
import { createHash } from 'node:crypto';
import { symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { constants, gzipSync, zstdCompressSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { decompress } from '../../src/clients/registry/decompress.ts';
import { isUnder } from '../../src/olm/index-image.ts';
import { readDirectory } from '../../src/clients/registry/directory.ts';
import { writeFiles } from '../support/bundle.ts';
import { run } from '../support/process.ts';
import { asText, serveImage, tar } from '../support/registry.ts';

const SKIPPABLE_FRAME = Buffer.from([0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 0]);
const MIB = 1 << 20;
const pull = async (...layers) => (await serveImage({ layers })).pull();

test('flattens plain, gzip and many-framed zstd layers with their whiteouts', async () => {
  const top = await tar({ 'dir/new': '4', 'dir/.wh..wh..opq': '', '.wh.gone': '', '.wh.tree': '', '/absolute': '5' });
  const zstd = Buffer.concat([
    zstdCompressSync(top.subarray(0, 1024)),
    SKIPPABLE_FRAME,
    zstdCompressSync(top.subarray(1024)),
  ]);
  const lowest = await tar({ './kept': '1', gone: '2', 'dir/old': '3', 'tree/a/b': '6', treetop: '7' });

  expect(await pull(lowest, gzipSync(await tar({ kept: 'newer' })), zstd)).toEqual({
    kept: 'newer',
    'dir/new': '4',
    absolute: '5',
    treetop: '7',
  });
});

test('links are followed inside the image, never on this machine', async () => {
  const symlink = (linkname) => ({ type: 'symlink', linkname });
  const layer = await tar({
    'data/a': '1',
    'm/hard': { type: 'link', linkname: 'data/a' },
    'm/relative': symlink('../data/a'),
    'm/absolute': symlink('/m/relative'),
    'm/outside': symlink(`../../../..${join(writeFiles({ private: 'x' }), 'private')}`),
    'm/loop': symlink('loop'),
  });
  expect(await pull(layer)).toEqual({ 'data/a': '1', 'm/hard': '1', 'm/relative': '1', 'm/absolute': '1' });
});

test('zstd comes out whole wherever its frames and the chunks of the download end', async () => {
  const content = fc.oneof(
    fc.uint8Array({ maxLength: 400 }).map((bytes) => Buffer.from(bytes)),
    fc.nat(300_000).map((size) => Buffer.alloc(size, 7)),
  );
  const frame = fc.record({ content, checksum: fc.nat(1), sized: fc.nat(1), skip: fc.boolean() });
  await fc.assert(
    fc.asyncProperty(
      fc.array(frame, { minLength: 1, maxLength: 5 }),
      fc.integer({ min: 1, max: 99 }),
      async (frames, step) => {
        const layer = Buffer.concat(
          frames.flatMap(({ content, checksum, sized, skip }) => {
            const params = { [constants.ZSTD_c_checksumFlag]: checksum, [constants.ZSTD_c_contentSizeFlag]: sized };
            return [...(skip ? [SKIPPABLE_FRAME] : []), zstdCompressSync(content, { params })];
          }),
        );
        async function* chunks() {
          for (let at = 0; at < layer.length; at += step) yield layer.subarray(at, at + step);
        }
        const unpacked = Buffer.concat(await Array.fromAsync(decompress(chunks())));
        expect(unpacked.equals(Buffer.concat(frames.map((each) => each.content)))).toBe(true);
      },
    ),
    { seed: 1, numRuns: 50 },
  );
});

test('of an index it reads linux/amd64, pins the index, and fetches no layer unless asked', async () => {
  const registry = await serveImage({
    index: (manifest) =>
      ['windows/amd64', 'linux/arm64', 'linux/amd64'].map((name) => {
        const [os, architecture] = name.split('/');
        return { ...manifest({ name }), platform: { os, architecture } };
      }),
  });

  const { pinned, labels } = await registry.open(async (image) => image);

  expect({ pinned, labels }).toEqual({
    pinned: `${registry.host}/app@${registry.digest}`,
    labels: { name: 'linux/amd64' },
  });
  expect(registry.requests.filter(({ url }) => url.endsWith(registry.layerDigests[0]))).toEqual([]);
  expect(await registry.pull({}, pinned)).toEqual({ a: '1' });
});

test('every part of an image is checked against its digest', async () => {
  const registry = await serveImage();
  const pinned = `${registry.host}/app@${registry.digest}`;
  await registry.pull({}, pinned);
  const parts = registry.requests.map(({ url }) => url.split('/').at(-1));
  expect(parts).toHaveLength(4);

  for (const digest of parts) {
    const original = registry.store.get(digest);
    registry.store.set(digest, Buffer.concat([original.subarray(0, -1), Buffer.from(' ')]));
    await expect(registry.pull({}, pinned)).rejects.toThrow(`content for ${digest} that does not match that digest`);
    registry.store.set(digest, original);
  }
  const sha512 = `sha512:${createHash('sha512').update(registry.store.get(registry.digest)).digest('hex')}`;
  registry.store.set(sha512, registry.store.get(registry.digest));
  expect(await registry.pull({}, `${registry.host}/app@${sha512}`)).toEqual({ a: '1' });
});

test('a missing tag, a missing layer and a web page are told apart', async () => {
  const registry = await serveImage({
    guard: ({ url }, response) => (url.includes('/page/') ? response.end('<html>') : undefined),
  });
  registry.store.delete(registry.layerDigests[0]);

  await expect(registry.pull({}, `${registry.host}/app:v2`)).rejects.toMatchObject({
    problem: 'missing',
    message: expect.stringContaining('has no image app:v2'),
  });
  await expect(registry.pull()).rejects.toThrow(`has no blob app@${registry.layerDigests[0]}`);
  await expect(registry.pull({}, `${registry.host}/page`)).rejects.toThrow('did not send an OCI or Docker v2 image');
});

test.each([
  ['plain', (bytes) => bytes],
  ['gzip', gzipSync],
  ['zstd', zstdCompressSync],
])('an index image in %s layers has content only with a file under its directory', async (_, compress) => {
  const hasContent = async (files) => {
    const registry = await serveImage({ layers: [compress(await tar(files)), compress(await tar({ z: '' }))] });
    return registry.open((image) => image.hasFile((path) => isUnder('/configs', path)));
  };
  const bare = { 'bin/opm': Buffer.alloc(MIB), configs: { type: 'directory' }, 'configs/.keep': '', 'configs2/a': '' };

  expect(await hasContent(bare)).toBe(false);
  expect(await hasContent({ ...bare, './configs/etcd/catalog.json': '{}', after: Buffer.alloc(MIB) })).toBe(true);
});

/** A tar of `megabytes` files of 1 MiB, in as many gzip members or zstd frames. */
async function bomb(compress, megabytes) {
  const entry = (await tar({ zeros: Buffer.alloc(MIB) })).subarray(0, 512 + MIB);
  return Buffer.concat(Array(megabytes).fill(compress(entry)));
}

describe('an image is refused', () => {
  const files = (count) => tar(Object.fromEntries(Array.from({ length: count }, (_, n) => [`f${n}`, ''])));
  const cut = async (compress) => [compress(await tar({ a: createHash('sha512').digest('hex') })).subarray(0, -20)];
  test.each([
    [
      'if its layers are too large together',
      async () => [await bomb(gzipSync, 40), await bomb(zstdCompressSync, 40)],
      'the image is larger than 64 MiB',
    ],
    [
      'if its layers have too many files together',
      async () => [await files(5000), await files(5001)],
      'the image holds more than 10000 files',
    ],
    [
      'for a path that escapes',
      async () => [await tar({ 'manifests/../../x': '' })],
      'the path "manifests/../../x" leads out of the image',
    ],
    ['for a whiteout that escapes', async () => [await tar({ '/../.wh.x': '' })], 'leads out of the image'],
    [
      'for a hard link that escapes',
      async () => [await tar({ a: { type: 'link', linkname: '../x' } })],
      'leads out of the image',
    ],
    [
      'for an endless path',
      async () => [await tar({ ['a/'.repeat(5000)]: '' })],
      'a path is longer than 1024 characters',
    ],
    [
      'for a flood of zstd frames',
      async () => [Buffer.concat(Array(100_001).fill(SKIPPABLE_FRAME))],
      'more than 100000 zstd frames',
    ],
    ['if its gzip is cut short', () => cut(gzipSync), 'a layer cannot be unpacked: unexpected end of file'],
    ['if its zstd is cut short', () => cut(zstdCompressSync), 'a layer cannot be unpacked: unexpected end of file'],
    [
      'if its tar is cut short',
      async () => [(await tar({ a: 'x'.repeat(2000) })).subarray(0, 1500)],
      'a layer cannot be unpacked',
    ],
    ['if a layer is no tar', async () => [Buffer.alloc(1024, 'text')], 'a layer cannot be unpacked'],
  ])('%s', async (_, layers, message) => {
    await expect(pull(...(await layers()))).rejects.toMatchObject({
      problem: 'malformed',
      message: expect.stringContaining(message),
    });
  });

  test('before any layer is fetched, if its manifest shows that it is too large', async () => {
    const registry = await serveImage({ layers: [Buffer.alloc(33 * MIB), Buffer.alloc(32 * MIB)] });
    await expect(registry.pull()).rejects.toThrow('the image is larger than 64 MiB');
    expect(registry.requests.filter(({ url }) => registry.layerDigests.includes(url.split('/').at(-1)))).toEqual([]);
  });

  test('if the registry sends without end', async () => {
    const registry = await serveImage({
      guard: (_, response) => response.on('drain', () => response.write(Buffer.alloc(MIB))).write(Buffer.alloc(MIB)),
    });
    await expect(registry.pull()).rejects.toThrow('the registry sent more than 4194304 bytes');
  });

  test.each([
    ['gzip', gzipSync],
    ['zstd', zstdCompressSync],
  ])('in bounded memory, if %s unpacks to 8 GiB', async (_, compress) => {
    const { host } = await serveImage({ layers: [await bomb(compress, 8192)] });
    const script = `
      const { withImage } = await import(${JSON.stringify(new URL('../../src/clients/registry/image.ts', import.meta.url).href)});
      const before = process.memoryUsage.rss();
      let peak = before;
      setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 1).unref();
      const { message } = await withImage('${host}/app:v1', { useHttp: true }, ({ files }) => files()).catch((error) => error);
      console.log(JSON.stringify({ message, grownBytes: peak - before }));`;

    const { message, grownBytes } = JSON.parse(await run(process.execPath, ['--input-type=module', '-e', script]));

    expect(message).toBe('the image is larger than 64 MiB');
    expect(grownBytes).toBeLessThan(300 * MIB);
  });
});

describe('a directory', () => {
  const FOLDERS = ['manifests', 'metadata'];
  const content = { 'manifests/a.yaml': '1', 'metadata/b.yaml': '2' };

  test('is known by its content, whatever else lies in it', async () => {
    const root = writeFiles({ ...content, 'manifests/.a.yaml.swp': 'x', 'manifests/old/a.yaml': 'x', 'tests/a': 'x' });
    symlinkSync('nowhere', join(root, 'manifests/.#a.yaml'));

    const { files, digest } = await readDirectory(root, FOLDERS);

    expect(asText(files)).toEqual(content);
    expect((await readDirectory(writeFiles(content), FOLDERS)).digest).toBe(digest);
    writeFileSync(join(root, 'manifests/a.yaml'), '3');
    expect((await readDirectory(root, FOLDERS)).digest).not.toBe(digest);
  });

  test('is refused if a folder is missing or it is too large', async () => {
    const lacking = writeFiles({ 'manifests/a.yaml': '1' });
    await expect(readDirectory(lacking, FOLDERS)).rejects.toThrow(`${lacking}/metadata does not exist`);
    const large = writeFiles(content);
    truncateSync(join(large, 'manifests/a.yaml'), 65 * MIB);
    await expect(readDirectory(large, FOLDERS)).rejects.toThrow('it holds more than 64 MiB or 10000 files');
  });
});
