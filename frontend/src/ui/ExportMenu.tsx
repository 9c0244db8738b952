import { Button, Menu } from "@mantine/core";
import { Download } from "lucide-react";
import { environmentUrl } from "../api/client";

const FORMATS = { csv: "CSV, for a spreadsheet", json: "JSON", jsonl: "JSON Lines", yaml: "YAML" };

interface Props {
  environment: string;
  route: string;
  formats: (keyof typeof FORMATS)[];
  filters?: object;
}

export function ExportMenu({ environment, route, formats, filters }: Props) {
  return (
    <Menu position="bottom-end">
      <Menu.Target>
        <Button variant="default" leftSection={<Download size={16} />}>
          Export
        </Button>
      </Menu.Target>
      <Menu.Dropdown>
        {formats.map((format) => (
          <Menu.Item
            key={format}
            component="a"
            href={environmentUrl(environment, route, { ...filters, format })}
            download
          >
            {FORMATS[format]}
          </Menu.Item>
        ))}
      </Menu.Dropdown>
    </Menu>
  );
}
