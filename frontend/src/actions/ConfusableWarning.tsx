import { Alert, Anchor, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { TriangleAlert } from "lucide-react";
import { Fragment, useState } from "react";
import { answer, api, within } from "../api/client";
import { useEnvironment } from "../environments/current";
import { count, number, percent } from "../ui/format";

const AT_FIRST = 3;

export function ConfusableWarning({ onOpen }: { onOpen: (action: string) => void }) {
  const { name, served_version, status, actions, type } = useEnvironment();
  const [all, setAll] = useState(false);
  const { data } = useQuery({
    queryKey: ["confusable", name, served_version],
    queryFn: () => answer(api.GET("/v1/environments/{name}/confusable", within(name))),
    enabled: status === "ready" && type === "choice",
    staleTime: Infinity,
  });
  if (!data?.pairs.length) return null;
  const { pairs, compared } = data;
  return (
    <Alert
      role="note"
      color="yellow"
      icon={<TriangleAlert size={18} />}
      title={`${count(pairs.length, "pair")} may be easily confused`}
    >
      <Text>
        Describe what tells them apart, or merge them.
        {compared < actions.length && ` Only ${number(compared)} of the actions were compared.`}
      </Text>
      <Stack gap={2} mt="xs" mah={200} style={{ overflowY: "auto" }}>
        {(all ? pairs : pairs.slice(0, AT_FIRST)).map((pair) => (
          <Text key={pair.actions.join("\n")}>
            {pair.actions.map((action, at) => (
              <Fragment key={action}>
                {at > 0 && " and "}
                <Anchor
                  component="button"
                  inherit
                  c="inherit"
                  fw={600}
                  ta="left"
                  onClick={() => onOpen(action)}
                >
                  {action}
                </Anchor>
              </Fragment>
            ))}{" "}
            are {percent(pair.similarity)} alike
          </Text>
        ))}
      </Stack>
      {pairs.length > AT_FIRST && (
        <Anchor
          component="button"
          size="sm"
          c="inherit"
          underline="always"
          mt="xs"
          onClick={() => setAll(!all)}
        >
          {all ? "Show fewer" : "Show all"}
        </Anchor>
      )}
    </Alert>
  );
}
