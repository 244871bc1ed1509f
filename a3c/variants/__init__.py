"""The paper's other agents. Preset `ff` needs none of this."""
