// Search, and the list of keys.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { clamp } from "../data/numbers";
import { go } from "./route";

export interface Destination {
  title: string;
  detail: string;
  /** Also searched, but not shown. */
  hidden?: string;
  href: string;
}

const shownMatches = 50;

function Dialog({ label, onClose, children }: { label: string; onClose: () => void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const closeIfOutside = ({ target }: MouseEvent) => {
    if (target === dialog.current) onClose();
  };
  return (
    <dialog ref={dialog} aria-label={label} onClose={onClose} onClick={closeIfOutside}>
      {children}
    </dialog>
  );
}

export function Search({ destinations, onClose }: { destinations: () => Destination[]; onClose: () => void }) {
  const all = useMemo(destinations, []);
  const [text, setText] = useState("");
  const [cursor, setCursor] = useState(0);
  const list = useRef<HTMLDivElement>(null);
  const words = text.toLowerCase().split(/\s+/);
  const matches = all
    .filter(({ title, detail, hidden = "" }) => {
      const haystack = `${title} ${detail} ${hidden}`.toLowerCase();
      return words.every((word) => haystack.includes(word));
    })
    .slice(0, shownMatches);
  useLayoutEffect(() => {
    list.current?.children[cursor]?.scrollIntoView({ block: "nearest" });
  }, [cursor]);
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chosen = event.key === "Enter" ? matches[cursor] : undefined;
    if (step) setCursor(clamp(cursor + step, 0, matches.length - 1));
    if (chosen) go(chosen.href);
    if (chosen) onClose();
    if (step ?? chosen) event.preventDefault();
  };
  return (
    <Dialog label="Search" onClose={onClose}>
      <input
        class="search"
        aria-label="Search"
        placeholder="Kernels, findings, files"
        value={text}
        onKeyDown={onKeyDown}
        onInput={({ currentTarget }) => {
          setText(currentTarget.value);
          setCursor(0);
        }}
      />
      <div class="matches" ref={list}>
        {matches.map(({ title, detail, href }, index) => (
          <a key={index} href={href} aria-current={index === cursor} onClick={onClose}>
            <span class="clip">{title}</span>
            <span class="clip dim">{detail}</span>
          </a>
        ))}
        {!matches.length && <p class="dim">Nothing matches.</p>}
      </div>
    </Dialog>
  );
}

const keys: [group: string, keys: [string, string][]][] = [
  [
    "Anywhere",
    [
      ["/", "Search"],
      ["g", "Go to the summary"],
      ["t", "Light or dark"],
      ["?", "This list"],
    ],
  ],
  [
    "In a kernel",
    [
      ["1 2 3", "Overview, code, warps"],
      ["[ ]", "Previous or next kernel"],
    ],
  ],
  ["In a comparison", [["[ ]", "Previous or next pair"]]],
  [
    "In the code",
    [
      ["j k", "Next or previous line; so do the arrows"],
      ["h H", "Next or previous hottest"],
      ["c", "Go to what this waits for"],
      ["m M", "Next or previous measure"],
      ["f", "Find; Enter goes on, Shift+Enter back"],
    ],
  ],
  [
    "In a timeline",
    [
      ["w s", "Zoom in or out; so does Ctrl with the wheel"],
      ["a d", "Earlier or later"],
      ["0", "Show all"],
      ["l", "In a kernel's warps: open the multiprocessor that finishes last"],
    ],
  ],
];

export function Keys({ onClose }: { onClose: () => void }) {
  return (
    <Dialog label="Keys" onClose={onClose}>
      <div class="keys">
        {keys.map(([group, entries]) => (
          <section key={group}>
            <h3>{group}</h3>
            {entries.map(([names, action]) => (
              <p key={names}>
                <span>
                  {names.split(" ").map((name) => (
                    <kbd key={name}>{name}</kbd>
                  ))}
                </span>
                {action}
              </p>
            ))}
          </section>
        ))}
      </div>
    </Dialog>
  );
}
