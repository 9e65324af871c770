import { approvalOf, type CallRecord, decodeCall } from '../actor/call-record.js';
import { encodeValue } from '../event/encode-value.js';
import type { Table } from '../store/table.js';
import { type Slice, type SliceRequest, sliceOf } from './slice.js';

export type ApprovalListing =
  | { op: 'listApprovals'; newest?: boolean }
  /** Each slice has one item, a number. */
  | { op: 'countApprovals' }
  /** It also gives an approval whose time is up, until its actor has been told. */
  | { op: 'findApproval'; id: string };

function waitingAt(time: number, text: string): CallRecord | undefined {
  const call = text.includes('"awaiting"') ? decodeCall(text) : undefined;
  return call?.phase === 'awaiting' && call.approval!.expiresAt > time ? call : undefined;
}

const shown = (call: CallRecord | undefined): string | undefined => call && encodeValue(approvalOf(call), 'approval');

export function readApprovals(calls: Table, request: ApprovalListing & SliceRequest, time: number): Slice {
  const { after } = request;
  if (request.op === 'findApproval') {
    const item = shown(waitingAt(-Infinity, calls.get(request.id) ?? ''));
    return { items: item ? [[request.id, item]] : [] };
  }
  if (request.op === 'listApprovals') {
    const records = request.newest ? calls.ordered(after || '~', true) : calls.ordered(after);
    return sliceOf(records, request, (text) => shown(waitingAt(time, text)));
  }
  let count = 0;
  const slice = sliceOf(calls.ordered(after), request, (text) => {
    if (waitingAt(time, text)) count++;
    return undefined;
  });
  return { ...slice, items: [['', String(count)]] };
}
