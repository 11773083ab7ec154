// Proto owns the wire shape and zod the defaults and validation, so their fields must stay equal.
import { expect, test } from '@jest/globals';
import {
  Failure_TypeSchema,
  Operation_StateSchema,
  Operations,
  PlanSchema,
  ResultSchema,
} from '../../src/gen/pawl/v1/operations_pb.ts';
import { FAILURES } from '../../src/operations/failure.ts';
import { KINDS } from '../../src/operations/kinds.ts';
import { STATES } from '../../src/operations/progress.ts';

const ofProto = ({ fields }) =>
  Object.fromEntries(
    fields.map(({ localName, message }) => [
      localName,
      message?.typeName.startsWith('pawl.') ? ofProto(message) : true,
    ]),
  );
const ofZod = (schema) => {
  const { shape } = schema;
  const inner = schema.element ?? schema.def.innerType ?? schema.def.out;
  if (inner) return ofZod(inner);
  return shape ? Object.fromEntries(Object.entries(shape).map(([name, field]) => [name, ofZod(field)])) : true;
};
const namesIn = ({ values }) => values.slice(1).map(({ name }) => name);

test.each(KINDS)('$name has the same fields in proto and zod', ({ name, field, request, plan, result }) => {
  expect(Operations.method[field].name).toBe(name);
  expect(ofZod(request)).toEqual(ofProto(Operations.method[field].input));
  expect(ofZod(plan)).toEqual(ofProto(PlanSchema.field[field].message));
  expect(ofZod(result)).toEqual(ofProto(ResultSchema.field[field].message));
});

test('states and failure types are the same', () => {
  expect(namesIn(Operation_StateSchema)).toEqual(STATES);
  expect(namesIn(Failure_TypeSchema)).toEqual(Object.keys(FAILURES));
});
