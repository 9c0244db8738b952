import { useEnvironment } from "../environments/current";
import { AgentPlayground } from "./AgentPlayground";
import { DecisionPlayground } from "./DecisionPlayground";

export default function PlaygroundPage() {
  return useEnvironment().type === "agent" ? <AgentPlayground /> : <DecisionPlayground />;
}
