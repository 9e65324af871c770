// An offset packs a message's sequence in the input stream and an entry's index within a bundle into one number.

export const MAX_BUNDLE_ENTRIES = 4095;
const PER_MESSAGE = MAX_BUNDLE_ENTRIES + 1;

export const offsetOfEntry = (sequence: number, index: number): number => sequence * PER_MESSAGE + index;

/** The offset at which the whole message has been read. */
export const offsetAfter = (sequence: number): number => offsetOfEntry(sequence, MAX_BUNDLE_ENTRIES);

/** The first message that a partition with this cursor still needs. */
export const nextSequence = (cursor: number): number => Math.floor((cursor + 1) / PER_MESSAGE);
