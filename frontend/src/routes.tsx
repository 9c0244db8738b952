import type { ComponentType } from "react";
import { createBrowserRouter, type RouteObject } from "react-router";
import { SessionGate } from "./session/SessionGate";
import { SignInLink } from "./session/SignInLink";
import { Crash, NotFound, Splash } from "./shell/Fallbacks";
import { Shell } from "./shell/Shell";

/** A route whose code is fetched when it is first visited. */
function page(path: string, load: () => Promise<{ default: ComponentType }>): RouteObject {
  return { path, lazy: async () => ({ Component: (await load()).default }) };
}

const environmentPages = [
  page("", () => import("./overview/OverviewPage")),
  page("actions", () => import("./actions/ActionsPage")),
  page("actions/import", () => import("./imports/ImportActionsPage")),
  page("examples", () => import("./examples/ExamplesPage")),
  page("examples/import", () => import("./imports/ImportExamplesPage")),
  page("playground", () => import("./playground/PlaygroundPage")),
  page("decisions", () => import("./decisions/DecisionsPage")),
  page("review", () => import("./review/ReviewPage")),
  page("episodes", () => import("./episodes/EpisodesPage")),
  page("episodes/:episode", () => import("./episodes/EpisodePage")),
  page("training", () => import("./training/TrainingPage")),
  page("training/:job", () => import("./training/JobPage")),
  page("versions", () => import("./definition/VersionsPage")),
  page("settings", () => import("./definition/SettingsPage")),
];

const pages = [
  page("", () => import("./environments/EnvironmentsPage")),
  page("new", () => import("./environments/NewEnvironmentPage")),
  page("usage", () => import("./usage/UsagePage")),
  page("users", () => import("./users/UsersPage")),
  page("keys", () => import("./keys/KeysPage")),
  page("audit", () => import("./audit/AuditPage")),
  page("reference", () => import("./reference/ReferencePage")),
  {
    ...page("environments/:name", () => import("./environments/EnvironmentLayout")),
    children: environmentPages,
  } as RouteObject,
  { path: "*", Component: NotFound },
];

export const router = createBrowserRouter([
  {
    HydrateFallback: Splash,
    ErrorBoundary: Crash,
    children: [
      { path: "sign-in", Component: SignInLink },
      { Component: SessionGate, children: [{ Component: Shell, children: pages }] },
    ],
  },
]);
