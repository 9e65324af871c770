import { Chat, useChat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
} from 'ai';
import { createRoot } from 'react-dom/client';

const api = '/api/chat/assistant';
const id = 'visit';
const headers = { authorization: `Bearer ${sessionStorage.getItem('token')}` };

const history = await fetch(`${api}/${id}/messages`, { headers });

// Given these options itself, `useChat` of @ai-sdk/react 3 would show the text before a cut connection twice.
const chat = new Chat({
  id,
  messages: (await history.json()).messages,
  transport: new DefaultChatTransport({ api, headers }),
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  onError: () => setTimeout(() => chat.resumeStream(), 1000),
});

function Part({ part }) {
  if (part.type === 'text') return <p>{part.text}</p>;
  if (!isToolUIPart(part)) return null;
  if (part.state !== 'approval-requested') return <code>{`${getToolName(part)}: ${part.state}`}</code>;
  const answer = (approved) => () => chat.addToolApprovalResponse({ id: part.approval.id, approved });
  return (
    <div>
      <code>{`${getToolName(part)} ${JSON.stringify(part.input)}`}</code>
      <button type="button" onClick={answer(true)}>
        Allow
      </button>
      <button type="button" onClick={answer(false)}>
        Refuse
      </button>
    </div>
  );
}

function Page() {
  const { messages, sendMessage, status } = useChat({ chat, resume: true });
  return (
    <main>
      {messages.map((message) => (
        <article key={message.id} className={message.role}>
          {message.parts.map((part, index) => (
            <Part key={index} part={part} />
          ))}
        </article>
      ))}
      <form action={(form) => void sendMessage({ text: form.get('text') })}>
        <input name="text" aria-label="Message" required disabled={status !== 'ready'} />
      </form>
      <output>{status}</output>
    </main>
  );
}

createRoot(document.getElementById('root')).render(<Page />);
