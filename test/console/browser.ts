import type { RequestListener } from 'node:http';
import type { BrowserContext, BrowserContextOptions, Locator, Page } from 'playwright-core';
import { afterAll, expect, onTestFinished } from 'vitest';
import { serve, tokenOf } from '../http/support.js';
import { launchChromium } from '../support/chromium.js';
import { launchFirefox } from '../support/firefox.js';
import { behindNginx } from '../support/nginx.js';
import { eventually } from '../support/systems.js';

const browser = await (process.env.CONSOLE_BROWSER === 'firefox' ? launchFirefox() : launchChromium());
afterAll(() => browser.close());

export const PHONE = { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true };

/** Where the browser finds a service. */
export const frontOf = async (url: string): Promise<string> =>
  process.env.CONSOLE_PROXY === 'nginx' ? behindNginx(url) : url;

export const serveConsole = (listener: RequestListener): Promise<string> => serve(listener).then(frontOf);

/** The test fails if the page throws, breaks its own security policy, or asks another host for anything. */
export async function openTab(url: string, context: BrowserContext): Promise<Page> {
  const page = await context.newPage();
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content.Security.Policy/.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()));
  onTestFinished(() => void expect(faults).toEqual([]));
  await page.goto(url);
  return page;
}

/** A tab of a browser of its own. */
export async function openPage(url: string, options: BrowserContextOptions = {}): Promise<Page> {
  const context = await browser.newContext(options);
  onTestFinished(() => context.close());
  return openTab(url, context);
}

export async function openView(url: string, name: string, view: string, options?: BrowserContextOptions) {
  const page = await openPage(`${url}/#token=${tokenOf(name)}`, options);
  await page.getByRole('navigation').waitFor();
  await page.goto(`${url}/#/${view}`);
  return page;
}

export const shows = (locator: Locator, text: string | RegExp): Promise<void> =>
  eventually(async () => expect((await locator.allTextContents()).join('\n')).toMatch(text));

export const region = (page: Page, name: string): Locator => page.getByRole('region', { name });

export async function signIn(page: Page, token: string): Promise<void> {
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
}

export const goTo = (page: Page, view: string): Promise<void> =>
  page.getByRole('navigation').getByRole('link', { name: view }).click();

export const answer = (page: Page, name: string): Promise<void> =>
  page.getByRole('dialog').getByRole('button', { name, exact: true }).click();

/** Presses a button, and then the dialog's. */
export async function confirm(within: Locator, name: string, verb = name): Promise<void> {
  await within.getByRole('button', { name, exact: true }).click();
  await answer(within.page(), verb);
}
