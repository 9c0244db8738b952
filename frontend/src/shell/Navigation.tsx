import { Divider, NavLink, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import {
  BookOpen,
  ChartLine,
  ClipboardList,
  FlaskConical,
  Footprints,
  Gauge,
  GraduationCap,
  History,
  Inbox,
  KeyRound,
  LayoutGrid,
  ScrollText,
  Settings,
  Signpost,
  Tags,
  Users,
  type LucideIcon,
} from "lucide-react";
import { NavLink as RouterLink, useParams } from "react-router";
import { useAccess } from "../access/rules";
import { environmentQuery } from "../api/environments";
import { hasPage } from "../environments/pages";

const ENVIRONMENT_PAGES: [route: string, label: string, icon: LucideIcon][] = [
  ["", "Overview", ChartLine],
  ["/episodes", "Episodes", Footprints],
  ["/actions", "Actions", Signpost],
  ["/examples", "Examples", Tags],
  ["/playground", "Playground", FlaskConical],
  ["/decisions", "Decisions", ScrollText],
  ["/review", "Review", Inbox],
  ["/training", "Training", GraduationCap],
  ["/versions", "Versions", History],
  ["/settings", "Settings", Settings],
];

export function Navigation({ onNavigate }: { onNavigate: () => void }) {
  const { name } = useParams();
  const { barTo } = useAccess();
  // The page fetches it.
  const { data: environment } = useQuery({ ...environmentQuery(name ?? ""), enabled: false });
  const pages = ENVIRONMENT_PAGES.filter(([route]) => hasPage(environment?.type, route.slice(1)));
  const home = `/environments/${name ?? ""}`;
  const link = (to: string, label: string, Icon: LucideIcon) =>
    !barTo(to) && (
      <NavLink
        key={to}
        component={RouterLink}
        to={to}
        end={to === home}
        label={label}
        leftSection={<Icon size={17} />}
        bdrs="md"
        fw={500}
        py={6}
        onClick={onNavigate}
      />
    );
  return (
    <Stack gap={2} flex={1}>
      {link("/", "Environments", LayoutGrid)}
      {name && !barTo(home) && (
        <>
          <Divider my="xs" color="var(--line)" />
          <Text fw={600} px="sm" pb={6} truncate title={name}>
            {name}
          </Text>
          {pages.map(([route, label, icon]) => link(home + route, label, icon))}
        </>
      )}
      <Divider mt="auto" mb="xs" color="var(--line)" />
      {link("/usage", "Usage", Gauge)}
      {link("/users", "Users", Users)}
      {link("/keys", "API keys", KeyRound)}
      {link("/audit", "Audit trail", ClipboardList)}
      {link("/reference", "API reference", BookOpen)}
    </Stack>
  );
}
