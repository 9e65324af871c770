/**
 * The same for texts that differ only in letter case or Unicode normal form. Upper case comes last because it joins "ß"
 * with "ss" and the two small sigmas, and because it does not depend on the letters around.
 */
export const foldCase = (text: string): string => text.normalize('NFKD').toLowerCase().toUpperCase().normalize('NFC');
