import { createTheme, type CSSVariablesResolver } from "@mantine/core";

const fontFamily = "Inter, system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif";
const closeButtonProps = { "aria-label": "Close" };
const titled = { title: { fontWeight: 600 } };

export const theme = createTheme({
  fontFamily,
  primaryColor: "indigo",
  primaryShade: 8,
  defaultRadius: "md",
  cursorType: "pointer",
  respectReducedMotion: true,
  black: "#171a21",
  colors: {
    // prettier-ignore
    dark: ["#dfe2e9", "#c2c7d2", "#a0a7b6", "#737b8c", "#414858", "#2a2f3a", "#22262f", "#191c23", "#121419", "#0c0d11"],
  },
  headings: {
    fontFamily,
    fontWeight: "600",
    sizes: { h1: { fontSize: "1.5rem" }, h2: { fontSize: "1rem" }, h3: { fontSize: "0.875rem" } },
  },
  components: {
    Alert: { styles: { message: { overflowWrap: "anywhere" } } },
    Badge: { defaultProps: { variant: "light", tt: "none", fw: 600, radius: "sm", fz: "xs" } },
    Card: { defaultProps: { withBorder: true, padding: "lg", bg: "var(--mantine-color-body)" } },
    Drawer: { defaultProps: { position: "right", size: "lg", closeButtonProps }, styles: titled },
    Modal: { defaultProps: { centered: true, closeButtonProps }, styles: titled },
    Notification: { defaultProps: { closeButtonProps, withBorder: true } },
    NumberInput: { defaultProps: { hideControls: true } },
    Table: { defaultProps: { verticalSpacing: "sm" } },
    Text: { defaultProps: { size: "sm" } },
  },
});

/** Mantine's own muted and tinted text falls short of WCAG AA contrast. */
export const readableColours: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    "--canvas": "#f6f7f9",
    "--line": "#e4e7ec",
    "--accent": "#4263eb",
    "--mantine-color-dimmed": "#596273",
    "--mantine-color-placeholder": "#6b7385",
    "--mantine-color-error": "#b42020",
    "--mantine-color-red-filled": "#c92a2a",
    "--mantine-color-indigo-light": "#e7ecff",
    "--mantine-color-indigo-light-hover": "#dbe4ff",
    "--mantine-color-red-light": "#fdecec",
    "--mantine-color-red-light-hover": "#fbdcdc",
    "--mantine-color-teal-light": "#dff7ec",
    "--mantine-color-yellow-light": "#fff6d9",
    "--mantine-color-red-light-color": "#a61e1e",
    "--mantine-color-teal-light-color": "#05603f",
    "--mantine-color-yellow-light-color": "#7a4a00",
  },
  dark: {
    "--canvas": "#121419",
    "--line": "#2a2f3a",
    "--accent": "#748ffc",
    "--mantine-color-placeholder": "#939bab",
    "--mantine-color-error": "#ff8787",
    "--mantine-color-anchor": "#91a7ff",
    "--mantine-color-red-filled": "#c92a2a",
    "--mantine-color-indigo-light": "#222b52",
    "--mantine-color-indigo-light-hover": "#2a3566",
    "--mantine-color-red-light": "#421d21",
    "--mantine-color-red-light-hover": "#542329",
    "--mantine-color-teal-light": "#12352d",
    "--mantine-color-yellow-light": "#332a15",
    "--mantine-color-gray-light": "#2a2f3a",
    "--mantine-color-indigo-light-color": "#c5d0ff",
    "--mantine-color-red-light-color": "#ffb3b3",
    "--mantine-color-teal-light-color": "#96f2d7",
    "--mantine-color-yellow-light-color": "#ffe38f",
  },
});
