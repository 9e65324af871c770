import { type BulkResult, type DeadLetter, type DeadLetterCount, request, staleRead } from '../api.js';
import { Confirm } from '../confirm.js';
import { counted, figure, plain } from '../format.js';
import { useLive } from '../live.js';
import { Loaded } from '../parts.js';
import type { Place } from '../place.js';
import type { Session } from '../session.js';

/** In JSON its bytes are base64. */
export type Letter = Omit<DeadLetter, 'bytes'> & { bytes?: string };

/** As in an address, where an empty `agent` or `type` means the letters that have none. */
export type LetterFilter = Place['query'];

const AGAIN = 'What fails again comes back as a new dead letter.';

const ACTS = {
  replay: {
    path: 'replay',
    verb: 'Replay',
    tone: 'good',
    effect: 'Each event is delivered again, to its actor as it is now.',
  },
  force: {
    path: 'replay',
    verb: 'Force replay',
    tone: 'bad',
    effect: 'A later event has overtaken what you replay. Delivered now, it could undo what that one did.',
  },
  discard: { path: 'discard', verb: 'Discard', tone: 'bad', effect: 'What you discard is removed for good.' },
} as const;

export type Act = keyof typeof ACTS;

/** One letter, or all that match. */
export type Choice = { act: Act } & ({ letter: Letter } | { filter: LetterFilter });

export function ActButtons({
  code,
  all = '',
  choose,
}: {
  code: string | undefined;
  all?: string;
  choose(act: Act): void;
}) {
  return (
    <div class="actions">
      <button type="button" class="bad" onClick={() => choose('discard')}>
        Discard{all}
      </button>
      <button type="button" onClick={() => choose(code === 'OVERTAKEN' ? 'force' : 'replay')}>
        Replay{all}
      </button>
    </div>
  );
}

type DialogProps = Pick<Session, 'say'> & { onClose(): void };

export function ActDialog({ choice, ...rest }: { choice: Choice } & DialogProps) {
  return 'letter' in choice ? <OnOne {...choice} {...rest} /> : <OnAll {...choice} {...rest} />;
}

function OnOne({ act, letter, say, onClose }: { act: Act; letter: Letter } & DialogProps) {
  const { path, verb, tone, effect } = ACTS[act];
  async function run(): Promise<void> {
    await request(`api/dead-letters/${encodeURIComponent(letter.id)}/${path}`, act === 'force' ? { force: true } : {});
    say(act === 'discard' ? 'Discarded.' : `Replayed. ${AGAIN}`);
  }
  return (
    <Confirm
      title={`${verb} ${letter.event?.type ?? 'this message'}?`}
      verb={verb}
      tone={tone}
      act={run}
      onClose={onClose}
    >
      <p class="why">{plain(letter.reason)}</p>
      <p>{effect}</p>
    </Confirm>
  );
}

function OnAll({ act, filter, say, onClose }: { act: Act; filter: LetterFilter } & DialogProps) {
  const { path, verb, tone, effect } = ACTS[act];
  const matching = useLive<DeadLetterCount>(staleRead('api/dead-letters/count', filter));
  const total = matching.value?.total;
  async function run(): Promise<void> {
    const body = { ...filter, ...(act === 'force' && { force: true }) };
    const { count, left } = await request<BulkResult>(`api/dead-letters/${path}-all`, body, { patient: true });
    const done = `${act === 'discard' ? 'Discarded' : 'Replayed'} ${counted(count, 'dead letter')}.`;
    say(`${done} ${left > 0 ? `${figure(left)} could not be replayed, and stay.` : act === 'discard' ? '' : AGAIN}`);
  }
  const title = total === undefined ? `${verb} dead letters?` : `${verb} ${counted(total, 'dead letter')}?`;
  return (
    <Confirm title={title} verb={total ? verb : undefined} tone={tone} act={run} onClose={onClose}>
      <Loaded live={matching}>
        {({ groups }) => (
          <ul class="rows">
            {groups.map(({ agent, code, type, count }) => (
              <li key={JSON.stringify([agent, code, type])}>
                <span>{plain([code, agent, type].filter(Boolean).join(' · '))}</span> <strong>{figure(count)}</strong>
              </li>
            ))}
          </ul>
        )}
      </Loaded>
      <p>{effect} Those that have come since you asked are left alone.</p>
    </Confirm>
  );
}
