import { usePrevious } from "@mantine/hooks";
import { useEffect } from "react";
import { refresh } from "../api/cache";
import { useEnvironment } from "../environments/current";

/** Jobs and canaries promote by themselves, so the environment is read again when they move on. */
export function useRefreshOn(sign: string | number | undefined) {
  const { name } = useEnvironment();
  const previous = usePrevious(sign);
  useEffect(() => {
    if (previous !== undefined && previous !== sign) void refresh(name);
  }, [name, previous, sign]);
}
