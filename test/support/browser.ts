import { chromium } from 'playwright-core';
import { run } from './process.ts';
import { later, until } from './wait.ts';

/** A page in a headless Chromium, which is closed after the test. */
export async function openPage() {
  const executablePath = process.env.PAWL_BROWSER || (await run('sh', ['-c', 'command -v chromium'])).trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  later(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1280, height: 1000 } });
  page.setDefaultTimeout(90_000);
  // Chromium drops its requests whenever a pod's network comes or goes, so Node makes them in its place.
  await page.route('**', (route) =>
    route.fetch({ maxRedirects: 0, timeout: 0 }).then(
      (response) => route.fulfill({ response }),
      () => route.abort(),
    ),
  );
  // The UI has a long poll under way when its test ends.
  later(() => page.unrouteAll({ behavior: 'ignoreErrors' }));
  return page;
}

/** Loads the page until it shows `locator`. Temporal's index lags, and the UI's lists do not refresh themselves. */
export async function visit(page, url, locator) {
  await until(`${String(locator)} at ${url}`, async () => {
    await page.goto(url);
    await locator.waitFor({ timeout: 30_000 });
    return true;
  });
}

/** Waits until the page shows this text, and returns all of it. The UI renders Markdown in frames. */
export function textOn(page, wanted) {
  let text;
  const look = async () =>
    (text = (await Promise.all(page.frames().map((frame) => frame.innerText('body')))).join('\n'));
  return until(
    () => `"${wanted}" in ${text}`,
    async () => (await look()).includes(wanted) && text,
  );
}
