import { Radio, Stack } from "@mantine/core";
import { ROLE_POWERS, ROLES, type Role } from "../access/roles";

export function RoleChoice({ value, onChange }: { value: Role; onChange: (role: Role) => void }) {
  return (
    <Radio.Group label="Role" value={value} onChange={onChange}>
      <Stack gap="xs" mt={6}>
        {(Object.keys(ROLES) as Role[]).map((role) => (
          <Radio key={role} value={role} label={ROLES[role]} description={ROLE_POWERS[role]} />
        ))}
      </Stack>
    </Radio.Group>
  );
}
