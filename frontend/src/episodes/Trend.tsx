import { Chart } from "../ui/Chart";
import { count, number } from "../ui/format";
import type { Episode } from "./episodes";

const AVERAGED = 10;

/** `episodes` come newest first. */
export default function Trend({ episodes }: { episodes: Episode[] }) {
  const rewards = episodes.map((episode) => episode.total_reward).reverse();
  const data = rewards.map((reward, at) => {
    const recent = rewards.slice(Math.max(at + 1 - AVERAGED, 0), at + 1);
    return { place: at + 1, reward, mean: recent.reduce((sum, own) => sum + own) / recent.length };
  });
  return (
    <Chart
      title="Reward"
      hint={`The ${count(episodes.length, "ended episode")} listed below, oldest first.`}
      data={data}
      x="place"
      lines={[
        { name: "reward", label: "Total reward", reference: true },
        { name: "mean", label: `Mean of the last ${AVERAGED}` },
      ]}
      formatY={number}
    />
  );
}
