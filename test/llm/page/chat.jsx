import { Chat, useChat } from '@ai-sdk/react';
import {
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
} from 'ai';
import { useRef } from 'react';
import { createRoot } from 'react-dom/client';

const api = '/api/chat/assistant';
const id = 'visit';
const headers = { authorization: `Bearer ${sessionStorage.getItem('token')}` };

const history = await fetch(`${api}/${id}/messages`, { headers });

const options = {
  id,
  messages: (await history.json()).messages,
  transport: new DefaultChatTransport({ api, headers }),
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
};

/** Sends again what may not have arrived, and else takes up the stream. */
function recover(chat) {
  const { role, parts = [] } = chat.messages.at(-1) ?? {};
  const unsent = role === 'user' || parts.some(({ state }) => state === 'approval-responded');
  return unsent ? chat.sendMessage() : chat.resumeStream();
}

// Given the options itself, the hook of @ai-sdk/react 3 forgets that a resumed stream is a replay, and appends it.
const own = AI_VERSION === 6 && new Chat({ ...options, onError: () => setTimeout(() => recover(own), 1000) });

function Part({ part, chat }) {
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
  const latest = useRef();
  const onError = () => setTimeout(() => recover(latest.current), 1000);
  const chat = useChat(own ? { chat: own, resume: true } : { ...options, onError, resume: true });
  latest.current = chat;
  const { messages, sendMessage, status } = chat;
  return (
    <main>
      {messages.map((message) => (
        <article key={message.id} className={message.role}>
          {message.parts.map((part, index) => (
            <Part key={index} part={part} chat={chat} />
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
