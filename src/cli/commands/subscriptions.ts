import { quote } from '../../base/errors.js';
import { printable } from '../../base/printable.js';
import { userName } from '../../base/user-name.js';
import type { SubscriptionView } from '../../system/operations/system.js';
import { counted, figure, section, shortened, table } from '../format.js';
import { EXIT, print, printJson } from '../output.js';
import { closing, reachToChange, reachToRead, type Whereabouts } from '../reach.js';

interface Options extends Whereabouts {
  json?: boolean;
}

export async function list({ stale, ...options }: Options & { stale?: boolean }): Promise<number> {
  const views = await closing(reachToRead(options), ({ subscriptions }) => subscriptions.list({ stale }));
  if (options.json) printJson(views);
  else print(views.length > 0 ? linesOf(views) : ['There are no durable subscriptions.']);
  return EXIT.ok;
}

export async function remove(name: string, options: Options & { agents?: string }): Promise<number> {
  await closing(reachToChange(options), ({ subscriptions }) => subscriptions.remove(name, { caller: userName() }));
  if (options.json) printJson({ removed: name });
  else print([`Removed the subscription ${quote(name)}. A program that subscribes with that name starts it afresh.`]);
  return EXIT.ok;
}

function linesOf(views: SubscriptionView[]): string[] {
  const rows = views.map(({ name, subject, backlog, bytes, missed, subscriber = '-' }) => [
    name,
    shortened(subject),
    ...[backlog, bytes, missed].map(figure),
    subscriber,
  ]);
  const failures = views.flatMap(({ name, failure }) => {
    if (!failure) return [];
    const { event, attempts, since, reason } = failure;
    const what = `${event.type} ${quote(event.id)}, ${counted(attempts, 'attempt')} since ${since}`;
    return printable(`  ${name}: ${what}: ${shortened(reason)}`);
  });
  return [
    ...table([['NAME', 'SUBJECT', 'BACKLOG', 'BYTES', 'MISSED', 'SUBSCRIBER'], ...rows]),
    ...section('Held up by a handler that throws:', failures),
  ];
}
