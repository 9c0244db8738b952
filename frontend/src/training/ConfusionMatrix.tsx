import { Table } from "@mantine/core";
import type { CSSProperties } from "react";
import type { Schemas } from "../api/client";
import { Panel } from "../ui/Panel";
import classes from "./ConfusionMatrix.module.css";

const MOST_ACTIONS = 12;

export function ConfusionMatrix({
  figures: { actions, confusions },
}: {
  figures: Schemas["LabelFigures"];
}) {
  const all = actions.map(({ action }) => action);
  const confused = confusions.flatMap(({ expected, answered }) => [expected, answered]);
  const partial = all.length > MOST_ACTIONS;
  const names = [...new Set(partial ? [...confused, ...all] : all)].slice(0, MOST_ACTIONS);

  const rows = names.map((name) => {
    const { rows: total = 0, recall } = actions.find(({ action }) => action === name) ?? {};
    const cells = names.map((answered) =>
      answered === name
        ? Math.round(total * (recall ?? 0))
        : (confusions.find((pair) => pair.expected === name && pair.answered === answered)?.rows ??
          0),
    );
    return { name, total, cells, rest: total - cells.reduce((sum, cell) => sum + cell, 0) };
  });
  // The report lists only the commonest confusions, so a row's other mistakes get one column.
  const hasRest = rows.some(({ rest }) => rest > 0);

  return (
    <Panel
      title="Confusion matrix"
      hint={`Each row is a right answer, and each column what Dyad answered. Red cells are mistakes.${partial ? ` These are the ${MOST_ACTIONS} actions that it confuses most.` : ""}`}
    >
      <Table.ScrollContainer
        minWidth={0}
        type="native"
        tabIndex={0}
        role="group"
        aria-label="Answers by right answer"
      >
        <table className={classes.matrix}>
          <thead>
            <tr>
              <td />
              {[...names, ...(hasRest ? ["Other mistakes"] : [])].map((name, at) => (
                <th key={at} scope="col" title={name}>
                  <span>{name}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map(({ name, total, cells, rest }, row) => (
              <tr key={name}>
                <th scope="row" title={name}>
                  <span>{name}</span>
                </th>
                {[...cells, ...(hasRest ? [rest] : [])].map((cell, column) => (
                  <td key={column} style={tint(cell / Math.max(total, 1), row === column)}>
                    {cell || ""}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Table.ScrollContainer>
    </Panel>
  );
}

/** Stops at a strength on which the text is still readable. */
function tint(share: number, right: boolean) {
  const colour = right ? "var(--accent)" : "var(--mantine-color-red-6)";
  return { "--tint": colour, "--strength": `${50 * Math.sqrt(share)}%` } as CSSProperties;
}
