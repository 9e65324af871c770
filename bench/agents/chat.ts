import { defineChatAgent, type ProviderModel } from 'callboard/llm';

export const assistant = defineChatAgent({
  name: 'assistant',
  instructions: 'You help the customers of a parcel service.',
  model: ({ model }: { model: ProviderModel }) => model,
});
