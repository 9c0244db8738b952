import { refresh } from "../api/cache";
import { answer, api, byId } from "../api/client";
import { useEnvironment } from "../environments/current";
import { Confirm } from "../ui/Confirm";

interface Props {
  id: string;
  /** Told when the question opens and closes. */
  onAsking: (asking: boolean) => void;
  onDeleted: () => void;
}

export function DeleteDecision({ id, onAsking, onDeleted }: Props) {
  const { name } = useEnvironment();
  const remove = async () => {
    await answer(api.DELETE("/v1/decisions/{id}", byId(id)));
    await refresh(name, "decisions");
    onDeleted();
  };
  return (
    <Confirm
      label="Delete decision"
      variant="light"
      color="red"
      mr="auto"
      danger
      question="Delete this decision?"
      onOpen={() => onAsking(true)}
      onClose={() => onAsking(false)}
      act={remove}
      done="The decision is deleted."
    >
      Its text and its feedback go with it, and this cannot be undone. Models that have learned from
      it stay as they are.
    </Confirm>
  );
}
