import { Button, Card, Group, SimpleGrid, Stack, TextInput } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { ListFilter, Search } from "lucide-react";
import { useState } from "react";
import { useEnvironment } from "../environments/current";
import { ActionSelect } from "../ui/ActionSelect";
import { Choice } from "../ui/Choice";
import { useFilters, type Filters } from "./filters";
import { EFFORTS, SOURCES } from "./wording";

const CHOICES: [field: keyof Filters, label: string, options: Record<string, string>][] = [
  [
    "feedback",
    "Feedback",
    { none: "None yet", any: "Has some", right: "Was right", wrong: "Was wrong" },
  ],
  ["abstain", "Abstained", { true: "Yes", false: "No" }],
  [
    "max_probability",
    "Probability",
    { "0.9": "Up to 90%", "0.7": "Up to 70%", "0.5": "Up to 50%" },
  ],
  ["source", "Source", SOURCES],
  ["effort", "Effort", { fast: EFFORTS.fast, standard: EFFORTS.standard, think: EFFORTS.think }],
];
const DAYS = [
  ["from", "From"],
  ["to", "To"],
] as const;

export function FilterBar() {
  const { actions } = useEnvironment();
  const { filters, set, clear, active } = useFilters();
  const [typed, setTyped] = useState<string>();
  const [expanded, setExpanded] = useState([...CHOICES, ...DAYS].some(([field]) => filters[field]));
  const search = useDebouncedCallback((text: string) => set("text", text), 300);
  if (typed === filters.text) setTyped(undefined);
  return (
    <Card padding="sm">
      <Stack gap="sm">
        <Group gap="xs">
          <TextInput
            type="search"
            aria-label="Search the text"
            placeholder="Search the text"
            leftSection={<Search size={16} />}
            flex="2 1 14rem"
            value={typed ?? filters.text}
            onChange={({ currentTarget: { value } }) => {
              setTyped(value);
              search(value);
            }}
          />
          <ActionSelect
            aria-label="Action"
            placeholder="Any action"
            clearable
            flex="1 1 9rem"
            actions={actions}
            value={filters.action || null}
            onChange={(action) => set("action", action ?? "")}
          />
          <Button
            variant="default"
            leftSection={<ListFilter size={16} />}
            aria-expanded={expanded}
            onClick={() => setExpanded(!expanded)}
          >
            Filters
          </Button>
          {active && (
            <Button variant="subtle" onClick={clear}>
              Clear all
            </Button>
          )}
        </Group>
        {expanded && (
          <SimpleGrid cols={{ base: 2, md: 4, xl: 7 }} spacing="xs">
            {CHOICES.map(([field, label, options]) => (
              <Choice
                key={field}
                size="xs"
                label={label}
                options={{ "": "All", ...options }}
                value={filters[field]}
                onChange={(value) => set(field, value)}
              />
            ))}
            {DAYS.map(([field, label]) => (
              <TextInput
                key={field}
                size="xs"
                type="date"
                label={label}
                value={filters[field]}
                onChange={(event) => set(field, event.currentTarget.value)}
              />
            ))}
          </SimpleGrid>
        )}
      </Stack>
    </Card>
  );
}
