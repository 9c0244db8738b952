import { expect, test } from "@playwright/test";
import type { Draft } from "../src/definition/draft";
import { merge } from "../src/definition/merge";

/** Each action is written `key:name:description`. */
function draft(...actions: string[]): Draft {
  return {
    settings: { type: "choice", description: "", abstain: true, exploration: 0 },
    actions: actions.map((action) => {
      const [key = "", name = key, description] = action.split(":");
      return { key, name, description };
    }),
  };
}

test("a rename and a new description of one action both hold", () => {
  const merged = merge(draft("a"), draft("a:alpha"), draft("a:a:theirs"), {});
  expect(merged).toEqual({ draft: draft("a:alpha:theirs"), clashes: [] });
});

test("each side's additions and removals hold", () => {
  const merged = merge(draft("a", "b", "c"), draft("b", "c", "d"), draft("a", "b", "e"), {});
  expect(merged).toEqual({ draft: draft("b", "e", "d"), clashes: [] });
});

test("an action that both sides added is added once", () => {
  const merged = merge(draft("a"), draft("a", "new:b:mine"), draft("a", "id:b"), {});
  expect(merged).toEqual({ draft: draft("a", "id:b:mine"), clashes: [] });
});

test("removing what the other side edited is a clash", () => {
  const sides = [draft("a", "b"), draft("a"), draft("a", "b:b:edited")] as const;
  expect(merge(...sides, {}).clashes).toMatchObject([{ id: "b", mine: "Remove it" }]);
  expect(merge(...sides, { b: "mine" }).draft).toEqual(sides[1]);
  expect(merge(...sides, { b: "theirs" }).draft).toEqual(sides[2]);
});

test("my order of a scale's levels holds", () => {
  const merged = merge(draft("a", "b"), draft("b", "a"), draft("a:a:edited", "b"), {});
  expect(merged.draft).toEqual(draft("b", "a:a:edited"));
});
