// What surrounds every view: the bar at the top, search, the tooltip, and a plain message if a view fails.
import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type Destination, Keys, Search } from "./dialogs";
import { toggleTheme, useKeys } from "./hooks";
import { Blank } from "./parts";
import { go } from "./route";
import { useScrollInUrl } from "./scrolling";
import { Tooltip } from "./tooltip";

export interface Tab {
  title: string;
  href: string;
  current: boolean;
}

export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }) {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(({ title, href, current }) => (
        <a key={title} href={href} aria-current={current ? "page" : undefined}>
          {title}
        </a>
      ))}
    </nav>
  );
}

function Guard({ children }: { children: ComponentChildren }) {
  const error: unknown = useErrorBoundary()[0];
  return error instanceof Error ? <Blank>This view cannot be shown. {error.message}</Blank> : <>{children}</>;
}

interface Props {
  subject: string;
  /** Names the view. When it changes, the page starts afresh from its top. */
  view: string;
  tabs: Tab[];
  destinations: () => Destination[];
  children: ComponentChildren;
}

export function Frame({ subject, view, tabs, destinations, children }: Props) {
  const [dialog, setDialog] = useState<"search" | "keys">();
  const main = useRef<HTMLElement>(null);
  const close = () => setDialog(undefined);
  useKeys({ "/": () => setDialog("search"), "?": () => setDialog("keys"), t: toggleTheme, g: () => go("#/") });
  useScrollInUrl(main, view);
  useLayoutEffect(() => {
    document.title = `${subject} · warpsight`;
    // So that the arrows and Page Down scroll it at once.
    // In a notebook, that would take the keys from the cell that is being typed in.
    if (window.top === window || document.hasFocus()) main.current?.focus();
  }, [subject, view]);
  return (
    <>
      <header class="top">
        <a class="brand" href="#/">
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <path d="M1 3h14M1 8h8M1 13h4" />
          </svg>
          warpsight
        </a>
        <Tabs label="Report" tabs={tabs} />
        <span class="subject clip" title={subject}>
          {subject}
        </span>
        <button class="find" onClick={() => setDialog("search")}>
          Search <kbd>/</kbd>
        </button>
        <button class="icon" aria-label="Light or dark" data-tip="Light or dark" onClick={toggleTheme}>
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <circle cx="8" cy="8" r="5.75" />
            <path d="M8 2.25a5.75 5.75 0 0 1 0 11.5z" fill="currentColor" />
          </svg>
        </button>
        <button class="icon" aria-label="Keys" data-tip="Keys" onClick={() => setDialog("keys")}>
          ?
        </button>
      </header>
      <main key={view} ref={main} tabIndex={-1}>
        <Guard>{children}</Guard>
      </main>
      {dialog === "search" && <Search destinations={destinations} onClose={close} />}
      {dialog === "keys" && <Keys onClose={close} />}
      <Tooltip />
    </>
  );
}
