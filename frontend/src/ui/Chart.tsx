import "@mantine/charts/styles.css";

import { CompositeChart, type CompositeChartProps } from "@mantine/charts";
import { Center, Text } from "@mantine/core";
import { Panel } from "./Panel";

const HEIGHT = 230;

interface Line {
  name: string;
  label: string;
  type?: "line" | "bar";
  /** Drawn dashed and grey, as something to compare with. */
  reference?: boolean;
}

interface Props extends Pick<CompositeChartProps, "data" | "xAxisLabel" | "withDots"> {
  title: string;
  hint: string;
  x: string;
  lines: Line[];
  formatX?: (value: number) => string;
  formatY: (value: number) => string;
  /** Without this, the x axis has one evenly spaced place for each row. */
  xRange?: [number, number];
  yRange?: [number, number];
  wholeNumbers?: boolean;
}

export function Chart(props: Props) {
  const { title, hint, data, x, lines, formatX = String, formatY, xRange, yRange } = props;
  const series = lines.map(({ name, label, type = "line", reference }) => ({
    name,
    label,
    type,
    color: reference ? "gray.6" : "var(--accent)",
    strokeDasharray: reference ? "4 4" : undefined,
  }));
  const hasData = data.some((row) => lines.some((line) => row[line.name] != null));
  return (
    <Panel title={title} hint={hint}>
      {hasData ? (
        <CompositeChart
          h={HEIGHT}
          data={data}
          dataKey={x}
          series={series}
          curveType="linear"
          strokeDasharray="0"
          gridColor="var(--line)"
          textColor="dimmed"
          tickLine="none"
          maxBarWidth={28}
          withDots={props.withDots ?? false}
          dotProps={{ r: 2 }}
          styles={{ axisLabel: { fill: "var(--mantine-color-dimmed)" } }}
          withLegend={lines.length > 1}
          valueFormatter={formatY}
          xAxisLabel={props.xAxisLabel}
          xAxisProps={{
            tickFormatter: formatX,
            minTickGap: 32,
            interval: "equidistantPreserveStart",
            // A range's last label juts out of the chart, and only this mode moves it in.
            ...(xRange && { type: "number", domain: xRange, interval: "preserveStartEnd" }),
          }}
          yAxisProps={{ domain: yRange, width: 64, allowDecimals: !props.wholeNumbers }}
          tooltipProps={{ labelFormatter: (x) => typeof x === "number" && formatX(x) }}
          composedChartProps={{
            title,
            margin: { top: 8, right: 16, bottom: props.xAxisLabel ? 30 : 0 },
          }}
        />
      ) : (
        <Center h={HEIGHT}>
          <Text c="dimmed">Nothing to show yet</Text>
        </Center>
      )}
    </Panel>
  );
}
