import { z } from 'zod';
import { quote } from '../../base/errors.js';
import { clashes, refuseIfAny } from './problems.js';
import { type FieldType, importFor, parseType, SCALARS, typeProblems } from './protobuf-types.js';
import { description, type GeneratedFile, shortText } from './text.js';

const MAX_FIELDS = 1000;
const MAX_NUMBER = 2 ** 29 - 1;
const NAME = /^[A-Za-z]\w*$/;
const NAME_ADVICE = 'must begin with a letter, and have only letters, digits and "_"';

// A field or a part of a package may have such a name, as in `string message = 1`. A type of that name cannot be used.
const KEYWORDS = [
  ...SCALARS,
  ...'syntax edition import weak public package option message enum service rpc returns stream extend'.split(' '),
  ...'extensions reserved to max oneof map group repeated optional required export local true false inf nan'.split(' '),
];

export const protobufInput = z.object({
  message_name: shortText.describe('Such as DoorEvent'),
  package_name: shortText.optional().describe('Such as building.doors.v1'),
  description,
  fields: z
    .array(
      z.object({
        name: shortText,
        type: shortText.describe(
          'A scalar such as string or int64, google.protobuf.Timestamp and its like, or map<string, double>',
        ),
        number: z.number().describe(`From 1 to ${MAX_NUMBER}, but not 19000 to 19999`),
        repeated: z.boolean().optional(),
        optional: z.boolean().optional(),
        description,
      }),
    )
    .max(MAX_FIELDS),
});

type Input = z.output<typeof protobufInput>;
type Field = Omit<Input['fields'][number], 'type'> & { type: FieldType };

export function generateProtobuf(input: Input): GeneratedFile {
  const { message_name: message, package_name: packageName } = input;
  const fullName = packageName === undefined ? message : `${packageName}.${message}`;
  const fields = input.fields.map((field): Field => {
    const type = parseType(field.type);
    const flags = (['repeated', 'optional'] as const).filter((label) => field[label]);
    return { ...field, type: { ...type, labels: [...new Set([...type.labels, ...flags])] } };
  });
  refuseIfAny([...nameProblems(input, fullName), ...fieldProblems(fields, [message, fullName])]);

  // A name is looked up from the inside out, so a nearer one would hide the type. A leading dot starts at the root.
  const inside = fields.flatMap((field) => [field.name, entryName(field)]);
  const reference = ({ value }: FieldType): string => {
    if (SCALARS.includes(value)) return value;
    if (value === message || value === fullName) return inside.includes(message) ? `.${fullName}` : message;
    return [...inside, ...fullName.split('.')].includes('google') ? `.${value}` : value;
  };
  const declare = ({ name, number, type, description }: Field): string[] => [
    ...comment(description),
    `${[...type.labels, type.key ? `map<${type.key}, ${reference(type)}>` : reference(type), name].join(' ')} = ${number};`,
  ];
  const imports = [...new Set(fields.flatMap(({ type }) => importFor(type) ?? []))].sort();
  const sections = [
    ['syntax = "proto3";'],
    packageName === undefined ? [] : [`package ${packageName};`],
    imports.map((file) => `import "${file}";`),
    [...comment(input.description), `message ${message} {`, ...fields.flatMap(declare).map((line) => `  ${line}`), '}'],
  ];
  return {
    filename: `${message.replace(/([a-z\d])([A-Z])/g, '$1_$2').toLowerCase()}.proto`,
    source: `${sections.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n')}\n`,
  };
}

/** The message that the compiler makes, inside this one, for a map's entries. */
const entryName = ({ name, type }: Field): string | undefined =>
  type.key && `${name.replace(/(?:^|_+)(.?)/g, (_, first: string) => first.toUpperCase())}Entry`;

function comment(text = ''): string[] {
  const lines = text === '' ? [] : text.toWellFormed().split(/\r\n|[\n\r\u2028\u2029]/);
  return lines.map((line) => `// ${line.replace(/[\p{Cc}\p{Bidi_Control}]/gu, ' ')}`.trimEnd());
}

function* nameProblems(
  { message_name: message, package_name: packageName }: Input,
  fullName: string,
): Iterable<string> {
  if (!NAME.test(message)) yield `message_name ${quote(message)} ${NAME_ADVICE}.`;
  if (KEYWORDS.includes(message))
    yield `message_name ${quote(message)} is a word of the protobuf language. Choose another.`;
  if (packageName?.split('.').some((part) => !NAME.test(part))) {
    yield `package_name ${quote(packageName)}: each part between the dots ${NAME_ADVICE}.`;
  }
  if (/^google($|\.protobuf($|\.))/.test(fullName))
    yield `${quote(fullName)} belongs to the well-known types. Choose another name.`;
}

function* fieldProblems(fields: readonly Field[], ownNames: readonly string[]): Iterable<string> {
  for (const field of fields) {
    const { name, number, type } = field;
    const owner = `field ${quote(name)}`;
    if (!NAME.test(name)) yield `${owner}: its name ${NAME_ADVICE}.`;
    const map = fields.find((other) => other.type.key && entryName(other) === name);
    if (map) yield `${owner}: the compiler needs that name for the entries of the map ${quote(map.name)}. Rename one.`;
    if (!Number.isInteger(number) || number < 1 || number > MAX_NUMBER) {
      yield `${owner}: its number must be a whole number from 1 to ${MAX_NUMBER}, not ${number}.`;
    } else if (number >= 19_000 && number <= 19_999) {
      yield `${owner}: the number ${number} is reserved. Protobuf keeps 19000 to 19999 for itself.`;
    }
    const first = fields.find((other) => other.number === number)!;
    if (first !== field) yield `${owner}: the number ${number} is repeated; ${quote(first.name)} has it already.`;
    for (const problem of typeProblems(type, ownNames)) yield `${owner}: ${problem}`;
  }
  // Generated code and JSON change the case and drop the underscores, and compilers refuse names that may then meet.
  yield* clashes(
    'field',
    fields.map(({ name }) => name),
    (name) => name.replaceAll('_', '').toLowerCase(),
  );
}
